import { type Message, originalData, transmissionTime } from '../../src/iso/message.ts'
import { asRepeat } from '../../src/iso/mti.ts'
import { FramedConnection } from '../../src/iso/transport/framed-connection.ts'
import type { SimulationEnvironment } from './environment.ts'
import { temporaryErrorCodes, unlistedCode } from './faults.ts'
import { isApprovalCode, tagField } from './invariant-checker.ts'
import { buildIsoFields, isAdviceMti, isStandInDecline, type LogicalRequest } from './logical-request.ts'
import { type SimulatedNetwork, wire } from './network.ts'
import type { Node } from './node.ts'
import type { TerminalSecurity } from './terminal-security.ts'

/** The copies sent of one message, and the DE39 of each response to any of them. */
interface MessageState {
  readonly request: LogicalRequest
  readonly codes: string[]
  readonly startedAtMs: number
  sendCount: number
  onResponse?(): void
}

/** No other message has this STAN. */
const wrongMacStan = '999999'
const acquirerId = '424242'
const indeterminateCodes = new Set(['94', ...temporaryErrorCodes])
/** The gateway stores nothing for these codes, so a later copy may still be accepted. */
const unstoredErrorCodes = new Set(['12', '25', '58'])

/**
 * An acquirer on the raw socket. Repeats requests, reverses those with no response, and repeats advices until
 * acknowledged.
 */
export class Acquirer {
  readonly #environment: SimulationEnvironment
  readonly #network: SimulatedNetwork
  readonly #nodes: Node[]
  readonly #security: TerminalSecurity | undefined
  readonly #connections = new Map<number, FramedConnection>()
  readonly #statesByStan = new Map<string, MessageState>()
  readonly #startMs: number
  #messageCount = 0

  constructor(
    environment: SimulationEnvironment,
    network: SimulatedNetwork,
    nodes: Node[],
    security?: TerminalSecurity,
  ) {
    this.#environment = environment
    this.#network = network
    this.#nodes = nodes
    this.#security = security
    this.#startMs = environment.wallMs()
  }

  /** Builds the message of `request` without sending it, so that a reversal can reference it. */
  prepareMessage(request: LogicalRequest) {
    request.message ??= this.#buildMessage(request)
    return request.message
  }

  /** Resolves to true if the outcome of `request` is unknown, so that it must be reversed. */
  async submit(request: LogicalRequest) {
    const environment = this.#environment
    const { rng } = environment
    const message = this.prepareMessage(request)
    const state: MessageState = { request, codes: [], sendCount: 0, startedAtMs: environment.timeline.nowMs }
    const { codes } = state
    request.responseCodes = codes
    request.acceptsPartial = !request.target && this.#nodes.some((node) => node.acceptsPartial)
    this.#statesByStan.set(message.fields[11], state)

    const mustRepeat = request.kind === 'REVERSO' || message.mti[2] === '2'
    const hasFinalResponse = () => codes.some((code) => !mustRepeat || !indeterminateCodes.has(code))
    const maxAttemptCount = mustRepeat ? Number.POSITIVE_INFINITY : rng.nextInteger(1, 3)
    for (let attemptCount = 0; attemptCount < maxAttemptCount && !hasFinalResponse(); attemptCount++) {
      this.#sendCopy(state, attemptCount === 0 ? message : this.#buildRepeat(message))
      if (environment.shouldInject('message duplicated')) this.#sendCopy(state, message)
      await new Promise<void>((resolve) => {
        const timer = environment.timeline.setTimeout(
          rng.nextBoolean(0.1) ? rng.nextLogUniform(3000) : 4000 + 1000 * attemptCount,
          resolve,
        )
        state.onResponse = () => {
          if (!hasFinalResponse()) return
          timer.cancel()
          resolve()
        }
      })
    }
    if (codes.length > 0 && rng.nextBoolean(0.05)) {
      this.#sendCopy(state, this.#buildRepeat(message))
      await environment.timeline.sleep(rng.nextLogUniform(3000))
    }
    const isOutcomeUnknown =
      state.sendCount > codes.length && codes.every((code) => this.#isUnstored(state, code))
    if (request.kind !== 'REVERSO') return isOutcomeUnknown || codes.includes(unlistedCode)
    if (isOutcomeUnknown) request.target.reversed ??= 'unknown'
    return false
  }

  /** A 91 returned during a store failure is not stored as the final result of its key. */
  #isUnstored({ startedAtMs, request }: MessageState, code: string) {
    const mustRepeat = request.kind === 'REVERSO' || request.message.mti[2] === '2'
    return (
      unstoredErrorCodes.has(code) ||
      (indeterminateCodes.has(code) && (mustRepeat || this.#environment.storeFailedAtMs >= startedAtMs))
    )
  }

  #handleResponse({ mti, fields }: Message) {
    const environment = this.#environment
    if (fields[11] === wrongMacStan) {
      if (fields[39] !== '63') environment.reportViolation('a wrong MAC was accepted', `${mti} ${fields[39]}`)
      return environment.countOutcome('wrong MAC got 63')
    }
    const state = this.#statesByStan.get(fields[11])
    const { request, codes } = state
    const code = fields[39]
    environment.writeTrace(`socket ${request.key} ${mti} ${code}`)
    environment.countOutcome(`socket ${mti} ${code}`)
    this.#security?.checkResponse(request, { mti, fields })
    if (code === '30' || code === '40' || code === '63')
      environment.reportViolation('unexpected response', `${request.key} ${mti} ${code}`)
    codes.push(code)
    if (request.kind === 'REVERSO') {
      if (code === '00' || code === '25') request.target.reversed = 'yes'
      if (code === '00') request.target.reversedAtMs ??= environment.timeline.nowMs
      if (code === '00' && request.target.responseCodes?.includes(unlistedCode))
        environment.countOutcome('flow: reversal of a decline with an unlisted code')
      if (code === '12') request.target.isReversalBlocked = true
    } else if (isStandInDecline(request)) {
      if (code === '00') environment.countOutcome('flow: stand-in decline')
    } else if (isApprovalCode(code)) {
      if (isAdviceMti(request.mti) && ['06', '19', '90', '92'].includes(codes.at(-2)))
        environment.countOutcome('flow: advice approved after a temporary error')
      request.approvedAtMs ??= environment.timeline.nowMs
      if (request.approvedMinor === undefined) environment.countOutcome(`socket ${request.kind} APROBADA`)
      request.approvedMinor = Number(fields[4])
    }
    const isDecline = (each: string) => !isApprovalCode(each) && !this.#isUnstored(state, each)
    if (request.approvedMinor !== undefined && codes.some(isDecline)) {
      environment.reportViolation('a replay differs', `${request.key} ${codes.join(' ')}`)
    }
    state.onResponse()
  }

  #sendCopy(state: MessageState, message: Message) {
    const { externalProcess, rng } = this.#environment
    const { port } = rng.pickItem(this.#nodes)
    state.sendCount++
    this.#environment.writeTrace(`socket ${state.request.key} ${message.mti} to ${port}`)
    // Occasionally reconnects, to recover from a blackholed connection.
    if (state.sendCount > 1 && rng.nextBoolean(0.2)) this.#connections.delete(port)
    const socket = this.#connections.has(port) ? undefined : this.#network.open(externalProcess, port)
    if (socket) {
      const onEnd = () => this.#connections.get(port) === connection && this.#connections.delete(port)
      const onMessage = (response: Message) => this.#handleResponse(response)
      const onHandlerError = (error) => this.#environment.reportViolation('unexpected response', error.stack)
      const connection = new FramedConnection(socket, {
        clock: externalProcess,
        wire,
        onMessage,
        onEnd,
        onHandlerError,
      })
      this.#connections.set(port, connection)
    }
    const connection = this.#connections.get(port)
    if (this.#security && this.#environment.shouldInject('request with a wrong MAC')) {
      // The audit reports this tag if it reaches an issuer.
      const fields = { ...message.fields, 11: wrongMacStan, [tagField]: 'wrong-mac' }
      connection?.send(this.#security.signWithWrongKey({ ...message, fields }))
    }
    connection?.send(this.#security?.signMessage(message) ?? message)
  }

  #formatTransmissionTime() {
    return transmissionTime(this.#startMs + this.#environment.timeline.nowMs)
  }

  #buildRepeat({ mti, fields }: Message): Message {
    const { rng } = this.#environment
    return {
      mti: rng.nextBoolean(0.7) ? asRepeat(mti) : mti,
      // The gateway matches a copy with a new DE7 by its repeat MTI or its local time.
      fields: fields[12] && rng.nextBoolean(0.3) ? { ...fields, 7: this.#formatTransmissionTime() } : fields,
    }
  }

  #buildMessage(request: LogicalRequest): Message {
    const { rng } = this.#environment
    const { key, kind, target } = request
    const stan = String(++this.#messageCount).padStart(6, '0')
    const transmittedAt = this.#formatTransmissionTime()
    const original = target?.message
    const fields = {
      ...buildIsoFields(request),
      ...this.#security?.buildPinFields(request),
      7: transmittedAt,
      11: stan,
      32: acquirerId,
      37: `A00000${stan}`,
      [tagField]: key,
    }
    const related = original ?? request.reusesRrnOf?.message
    fields[41] = related?.fields[41] ?? `TERM000${rng.nextInteger(1, 9)}`
    if (kind === 'REVERSO' || request.referencesByRrn || request.reusesRrnOf) fields[37] = related.fields[37]
    if (rng.nextBoolean(0.8))
      Object.assign(fields, { 12: transmittedAt.slice(4), 13: transmittedAt.slice(0, 4) })
    if (kind === 'REVERSO' && original.fields[12])
      Object.assign(fields, { 12: original.fields[12], 13: original.fields[13] })
    if (original && !request.referencesByRrn) {
      fields[90] = originalData({
        mti: original.mti,
        stan: original.fields[11],
        transmissionTime: original.fields[7],
        acquirerId,
      })
    }
    return { mti: request.mti, fields }
  }
}
