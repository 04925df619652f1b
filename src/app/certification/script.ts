import type { Kind } from '../../domain/operation.ts'
import type { ClassifiedReversalResponse, ReversalResponseStatus } from '../../domain/reversal.ts'
import type { IssuerSettings } from '../../gateway/issuer.ts'
import { EncodeError } from '../../iso/errors.ts'
import type { SecurityServices } from '../../payment-security/services.ts'
import { reverseTestCharges } from './cleanup.ts'
import { type StepResult, type TestPayment, type TestRequest, TestSession } from './test-session.ts'

export interface CheckReport {
  issuer: string
  passed: boolean
  steps: (StepResult & { name: string })[]
}

const requestKinds = {
  purchase: 'COMPRA',
  preAuthorization: 'PREAUTORIZACION',
  capture: 'CAPTURA',
  refund: 'DEVOLUCION',
} as const satisfies Record<string, Kind>

const createPassedResult = (detail: string): StepResult => ({ status: 'passed', detail })
const createFailedResult = (detail: string, fix: string): StepResult => ({ status: 'failed', detail, fix })
const createSkippedResult = (detail: string): StepResult => ({ status: 'skipped', detail })

/** Runs each step whose prerequisite passed. After an error or `signal`, it still reverses the test charges. */
export async function runCertificationScript(
  settings: IssuerSettings,
  payment: TestPayment,
  signal: AbortSignal,
  security?: SecurityServices,
): Promise<CheckReport> {
  await using session = new TestSession(settings, payment, security)
  const script = new CertificationScript(session, payment, signal)
  const { steps } = script
  if (await script.runStep('sign-on', () => script.checkSignOn(settings))) {
    try {
      await script.runPaymentSteps(settings)
    } finally {
      steps.push({ name: 'cleanup', ...(await reverseTestCharges(session, settings, payment.declinedPan)) })
    }
  }
  return { issuer: settings.link.name, passed: steps.every(({ status }) => status === 'passed'), steps }
}

class CertificationScript {
  readonly steps: CheckReport['steps'] = []
  readonly #session: TestSession
  readonly #payment: TestPayment
  readonly #signal: AbortSignal

  constructor(session: TestSession, payment: TestPayment, signal: AbortSignal) {
    this.#session = session
    this.#payment = payment
    this.#signal = signal
  }

  /** Resolves to whether the step passed. */
  async runStep(name: string, check: () => Promise<StepResult>): Promise<boolean> {
    const result = this.#signal.aborted ? createSkippedResult('interrupted') : await check()
    this.steps.push({ name, ...result })
    return result.status === 'passed'
  }

  async checkSignOn({ link }: IssuerSettings): Promise<StepResult> {
    if (await this.#session.connect())
      return createPassedResult(link.signOn === false ? 'connected; signOn is false' : 'signed on')
    return createFailedResult(
      this.#session.linkProblem ?? `the link was not up within ${this.#payment.timeoutMs} ms`,
      'host, port and tls; dialect and framing; networkCodes, messages.signOn, or signOn: false',
    )
  }

  async runPaymentSteps({ confirm }: IssuerSettings): Promise<void> {
    const purchase = await this.#runApprovalStep('approval', 'purchase')
    await this.runStep('decline', () => this.#checkDecline())
    const preAuthorization = await this.#runApprovalStep('pre-authorization', 'preAuthorization')
    await this.#runApprovalStep('capture', 'capture', preAuthorization)
    await this.#runApprovalStep('refund', 'refund', purchase)

    // The first purchase has a refund, so the reversal steps use another.
    const target = purchase && (await this.#runApprovalStep('second approval', 'purchase'))
    const runReversalStep = (name: string, check: (request: TestRequest) => Promise<StepResult>) =>
      this.runStep(name, async () =>
        target ? check(target) : createSkippedResult('it needs an approved purchase'),
      )
    await runReversalStep('reversal', (request) => this.#checkReversal(request, ['accepted']))
    await runReversalStep('repeat', (request) =>
      this.#checkReversal(request, ['accepted', 'duplicate', 'notFound']),
    )
    if (confirm === 'inquiry') await runReversalStep('inquiry', (request) => this.#checkInquiry(request))
  }

  /** Resolves to the request if it was approved, or else to null. A null `original` skips the step. */
  async #runApprovalStep(
    name: string,
    messageName: keyof typeof requestKinds,
    original?: TestRequest | null,
  ): Promise<TestRequest | null> {
    const fields = `messages.${messageName} (see "profile show")`
    const isApproved = await this.runStep(name, async () => {
      if (original === null) return createSkippedResult('its original was not approved')
      return this.#checkRequest(messageName, this.#payment.pan, original, ({ outcome }, summary) => {
        if (outcome.cause === 'approved') return createPassedResult(summary)
        if (outcome.cause === 'unacceptable_approval')
          return createFailedResult(
            `${summary}, an approval of another amount or currency`,
            'response.amount and response.currency',
          )
        const code = outcome.response?.code
        if (code === undefined)
          return createFailedResult(summary, 'response.code, if the code is not in DE39')
        const flags = original ? '' : ', or the --pan, --terminal and --merchant-id that the host assigned'
        return createFailedResult(
          `${summary}, not an approval`,
          `${fields}${flags}; if ${code} approves, responseCodes.approved`,
        )
      })
    })
    return isApproved ? (this.#session.requests.at(-1) as TestRequest) : null
  }

  #checkDecline(): Promise<StepResult> {
    return this.#checkRequest('purchase', this.#payment.declinedPan, undefined, ({ outcome }, summary) => {
      if (outcome.cause === 'declined') return createPassedResult(summary)
      return createFailedResult(
        `${summary}, not a decline`,
        '--declined-pan with a card that the host declines; if this code declines, responseCodes.declined',
      )
    })
  }

  async #checkRequest(
    messageName: keyof typeof requestKinds,
    pan: string,
    original: TestRequest | undefined,
    checkResponse: (request: TestRequest, summary: string) => StepResult,
  ): Promise<StepResult> {
    try {
      const request = await this.#session.sendRequest(requestKinds[messageName], pan, original?.operation)
      const { response, cause } = request.outcome
      if (response === undefined) return this.#failWithoutResponse(messageName, cause)
      return checkResponse(request, `${response.mti} with code ${response.code ?? '(none)'}`)
    } catch (error) {
      if (!(error instanceof EncodeError)) throw error
      return createFailedResult(
        `not sent: ${error.message}`,
        `the flag that sets this field, or messages.${messageName}`,
      )
    }
  }

  async #checkReversal(request: TestRequest, expected: ReversalResponseStatus[]): Promise<StepResult> {
    const response = await this.#session.sendReversal(request)
    if (response === undefined) return this.#failWithoutResponse('reversal', 'timeout')
    const summary = `${response.mti} with code ${response.code}`
    return expected.includes(response.status)
      ? createPassedResult(summary)
      : createFailedResult(`${summary} (${response.status})`, suggestReversalFix(response))
  }

  async #checkInquiry(request: TestRequest): Promise<StepResult> {
    const balance = await this.#session.sendInquiry(request)
    if (balance?.status === 'zero_balance') return createPassedResult('no amount is outstanding')
    if (balance?.status === 'outstanding')
      return createFailedResult(
        `${balance.outstandingMinor} minor units are outstanding after the reversal`,
        'messages.reversal and reversalFields',
      )
    return createFailedResult(
      balance ? `the response does not confirm the reversal (${balance.status})` : 'no response',
      'confirm: statement, if the host has no ledger inquiry; otherwise messages.inquiry and inquiryResponseCodes',
    )
  }

  #failWithoutResponse(messageName: string, cause: string): StepResult {
    return createFailedResult(
      `no usable response (${this.#session.linkProblem ?? cause})`,
      `messages.${messageName}.mti, dialect, matchKey and matchFields (response.rrn if the host assigns DE37), or a longer --timeout-ms`,
    )
  }
}

function suggestReversalFix({ status, code }: ClassifiedReversalResponse): string {
  return status === 'notFound'
    ? 'reversalFields; or, under messages.reversal.fields, 11: "{original.request.11}"; or response.rrn if the host assigns DE37'
    : `reversalMti and messages.reversal; if ${code} accepts a reversal, reversalResponseCodes.accepted`
}
