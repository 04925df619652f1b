import { endpoints } from '../../src/json-facade/endpoints.ts'
import type { SimulationEnvironment } from './environment.ts'
import type { HttpRequest, HttpResponse } from './http.ts'
import { type InvariantChecker, tagField } from './invariant-checker.ts'
import { buildIsoFields, type LogicalRequest } from './logical-request.ts'
import type { Node } from './node.ts'
import { TokenHolder } from './token-holder.ts'

const routes = {
  CAPTURA: endpoints.capture,
  INCREMENTO: endpoints.increment,
  DEVOLUCION: endpoints.refund,
  REVERSO: endpoints.reverse,
}
const formatDecimal = (minor: number) => (minor / 100).toFixed(2)

/** Calls the JSON API and the raw ISO endpoint as documented, with early and concurrent retries. */
export class Merchant {
  readonly tokens: TokenHolder
  readonly #environment: SimulationEnvironment
  readonly #nodes: Node[]
  readonly #invariantChecker: InvariantChecker
  readonly #authorization: string

  constructor(
    environment: SimulationEnvironment,
    nodes: Node[],
    invariantChecker: InvariantChecker,
    apiKey: string,
  ) {
    this.#environment = environment
    this.#nodes = nodes
    this.#invariantChecker = invariantChecker
    this.#authorization = `Bearer ${apiKey}`
    this.tokens = new TokenHolder(environment, this.#authorization, (request) =>
      this.#sendRequest(request, 0),
    )
  }

  async submit(request: LogicalRequest) {
    const environment = this.#environment
    const { rng, timeline } = environment
    const httpRequest = this.#buildHttpRequest(request)
    const finalResponses = new Set<string>()
    const sendAttempt = async (afterMs: number) => {
      const checkResponse =
        request.storedCard && this.tokens.createResponseCheck(request, finalResponses.size > 0)
      const wasSent = this.#invariantChecker.rrnByTag.has(request.key)
      const response = await this.#sendRequest(httpRequest, afterMs)
      if (wasSent && response?.text.includes('"codigo":"SATURADO"'))
        environment.reportViolation('a key that was sent was shed', request.key)
      if (response) checkResponse?.(response)
      return response && this.#handleResponse(request, response, finalResponses)
    }
    for (let attemptCount = 0; finalResponses.size === 0; attemptCount++) {
      const copyDelaysMs = rng.nextBoolean(0.08)
        ? [0, rng.nextLogUniform(3000) - 1, rng.nextLogUniform(20) - 1]
        : [0]
      const outcomes = await Promise.all(copyDelaysMs.map(sendAttempt))
      if (finalResponses.size > 0) break
      if (
        outcomes.every((each) => each === 'rejected') ||
        (outcomes.every((each) => each === 'unsent') && rng.nextBoolean(0.3))
      ) {
        request.isUnsent = true
        return
      }
      await timeline.sleep(rng.nextInteger(100, Math.min(20_000, 2000 * 2 ** attemptCount)))
    }
    if (rng.nextBoolean(0.05)) await sendAttempt(rng.nextLogUniform(20_000))
    if (rng.nextBoolean(0.01) && request.channel === 'json' && !request.target && request.amountMinor > 0)
      await this.#reuseKey(request, httpRequest)
    if (finalResponses.size > 1)
      environment.reportViolation('a replay differs', `${request.key} ${[...finalResponses].join(' ')}`)
  }

  async #sendRequest(httpRequest: HttpRequest, afterMs: number) {
    const environment = this.#environment
    if (afterMs > 0) await environment.timeline.sleep(afterMs)
    const response = await environment.rng.pickItem(this.#nodes).sendRequest(httpRequest)
    return environment.shouldInject('message lost') ? undefined : response
  }

  #handleResponse(request: LogicalRequest, { status, text }: HttpResponse, finalResponses: Set<string>) {
    const environment = this.#environment
    const { key, channel, kind } = request
    const view = JSON.parse(text)
    environment.writeTrace(
      `http ${key} ${status} ${view.codigo ?? `${view.idAutorizacion} ${view.rrn} ${view.estado}`}`,
    )
    environment.countOutcome(`http ${status} ${view.codigo ?? view.estado}`)
    if (status === 409 || (status === 404 && ['CONSULTA', 'OTRA'].includes(request.target?.kind)))
      return 'rejected'
    if (status === 404 && request.storedCard) return 'rejected'
    if (status === 400 && view.errores?.[0].campo === 'venceEn') return 'rejected'
    if (view.codigo === 'ALMACEN_NO_DISPONIBLE' || view.codigo === 'CLIENTE_SUSPENDIDO') return undefined
    if (view.codigo === 'SATURADO') return 'unsent'
    if (view.codigo !== undefined) {
      environment.reportViolation('unexpected response', `${key} ${text}`)
      return 'rejected'
    }
    request.id ??= view.idAutorizacion
    request.rrn ??= view.rrn
    request.tokenId ??= view.idToken
    if (request.id !== view.idAutorizacion) environment.reportViolation('one key, two operations', key)
    if (kind === 'REVERSO' && !request.isPartial) request.target.reversed = 'yes'
    if (view.estado === 'EN_VUELO') return undefined
    if (view.estado === 'NO_ENVIADA') return 'unsent'

    environment.countOutcome(`${channel} ${kind} ${view.resultado}`)
    // The raw ISO endpoint's replay lacks the fields that are never stored.
    finalResponses.add(`${status} ${channel === 'iso' ? text.replace(/"campos":\{.*?\}/, '') : text}`)
    if (kind === 'REVERSO') return undefined
    if (this.#invariantChecker.storedByRrn.get(view.rrn)?.result?.status !== view.resultado) {
      environment.reportViolation('responded before the result was durable', `${key} ${view.rrn}`)
    }
    if (view.resultado === 'APROBADA') {
      request.approvedMinor = Math.round(Number(view.monto.aprobado) * 100)
      request.approvedAtMs ??= environment.timeline.nowMs
    }
    request.isIndeterminate = view.resultado === 'INDETERMINADA'
    return undefined
  }

  async #reuseKey({ key }: LogicalRequest, httpRequest: HttpRequest) {
    const response = await this.#sendRequest(
      { ...httpRequest, body: { ...httpRequest.body, monto: '0.01' } },
      0,
    )
    if (response?.status === 422) this.#environment.countOutcome('http 422 IDEMPOTENCIA_CUERPO_DISTINTO')
    else if (response?.status < 400)
      this.#environment.reportViolation('a key was accepted with a different body', key)
  }

  #buildHttpRequest(request: LogicalRequest): HttpRequest {
    const { key, channel, kind, pan, target, amountMinor } = request
    const { rng } = this.#environment
    const headers = {
      authorization: this.#authorization,
      'idempotency-key': key,
      traceparent: `00-${'1'.repeat(32)}-${'1'.repeat(16)}-01`,
    }
    const buildPost = ({ url }, body: object, params = {}) => ({ url, params, headers, body })
    const aceptaParcial = !target && rng.nextBoolean(0.5)
    request.acceptsPartial = aceptaParcial
    if (channel === 'iso') {
      const campos = { ...buildIsoFields(request), [tagField]: key, ...(target && { 37: target.rrn }) }
      // Only the gateway knows the amount of a follow-up that was sent without one.
      if (kind === 'REVERSO') delete campos[4]
      return buildPost(endpoints.iso, { mti: request.mti, campos, aceptaParcial })
    }
    const monto = formatDecimal(amountMinor)
    if (request.isPartial || request.isNonFinal || kind === 'INCREMENTO')
      return buildPost(
        routes[kind],
        { monto, ...(request.isNonFinal && { final: false }) },
        { id: target.id },
      )
    if (target)
      return buildPost(routes[kind], kind === 'REVERSO' || rng.nextBoolean(0.25) ? {} : { monto }, {
        id: target.id,
      })
    const credencial = request.storedCard ? { token: request.storedCard.id } : { pan, vencimiento: '3112' }
    const campos = { [tagField]: key }
    return buildPost(endpoints.authorize, {
      operacion: kind,
      ...(kind !== 'VERIFICACION' && { monto }),
      ...(request.expiresAtMs && { venceEn: new Date(request.expiresAtMs).toISOString() }),
      moneda: '928',
      credencial,
      guardarTarjeta: request.savesCard,
      campos,
      aceptaParcial,
    })
  }
}
