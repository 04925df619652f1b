import { endpoints } from '../../src/json-facade/endpoints.ts'
import type { SimulationEnvironment } from './environment.ts'
import type { HttpRequest, HttpResponse } from './http.ts'
import type { LogicalRequest, StoredCard } from './logical-request.ts'

export const tokenFlows = [
  'token payment',
  'token payment rejected after deletion',
  'token payment approved during deletion',
  'token deleted with an indeterminate payment',
]

type SendRequest = (request: HttpRequest) => Promise<HttpResponse | undefined>

/** Creates and deletes a merchant's tokens, retrying until the gateway responds. */
export class TokenHolder {
  readonly #environment: SimulationEnvironment
  readonly #authorization: string
  readonly #sendRequest: SendRequest

  constructor(environment: SimulationEnvironment, authorization: string, sendRequest: SendRequest) {
    this.#environment = environment
    this.#authorization = authorization
    this.#sendRequest = sendRequest
  }

  async createToken(key: string, pan: string): Promise<StoredCard> {
    const request = { url: endpoints.createToken.url, body: { credencial: { pan, vencimiento: '3112' } } }
    const responses = await Promise.all(
      [0, 1].map(() => this.#sendUntilFinal(request, { 'idempotency-key': key })),
    )
    const [id, repeatedId] = responses.map(({ text }) => JSON.parse(text).idToken)
    if (id === undefined || id !== repeatedId) this.#environment.reportViolation('one key, two tokens', key)
    return { id, payments: [] }
  }

  async deleteToken(card: StoredCard) {
    card.isDeletionRequested = true
    // 404 is the response to the retry of a deletion.
    await this.#sendUntilFinal({ url: endpoints.deleteToken.url, params: { id: card.id } })
    card.isDeleted = true
    if (card.payments.some(({ isIndeterminate }) => isIndeterminate))
      this.#environment.countOutcome('flow: token deleted with an indeterminate payment')
  }

  /** Returns the check for the response to an attempt of `payment` that is about to be sent. */
  createResponseCheck(payment: LogicalRequest, hasFinalResponse: boolean) {
    const environment = this.#environment
    const { key, storedCard } = payment
    return ({ status, text }: HttpResponse) => {
      if (status === 404) {
        if (hasFinalResponse) environment.reportViolation('a deletion prevented a replay', key)
        if (!storedCard.isDeletionRequested) environment.reportViolation('a token was lost', key)
        environment.countOutcome('flow: token payment rejected after deletion')
      }
      const { codigo, estado, tarjeta } = JSON.parse(text)
      if (codigo !== undefined) return
      if (payment.startedAfterDeletion) environment.reportViolation('a deleted token was accepted', key)
      if (!payment.pan.endsWith(tarjeta.ultimos4))
        environment.reportViolation('a token has another card', key)
      if (estado !== 'APROBADA') return
      environment.countOutcome('flow: token payment')
      if (storedCard.isDeletionRequested && !hasFinalResponse)
        environment.countOutcome('flow: token payment approved during deletion')
    }
  }

  async #sendUntilFinal(request, extraHeaders = {}) {
    const { rng, timeline } = this.#environment
    const headers = { authorization: this.#authorization, ...extraHeaders }
    for (;;) {
      const response = await this.#sendRequest({ params: {}, ...request, headers })
      // 403 lasts only while the client is suspended.
      if (response !== undefined && ![403, 429, 503].includes(response.status)) return response
      await timeline.sleep(rng.nextInteger(100, 5000))
    }
  }
}
