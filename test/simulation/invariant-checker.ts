import type { Operation } from '../../src/domain/operation.ts'
import type { Message } from '../../src/iso/message.ts'
import { isRepeat, isResponse } from '../../src/iso/mti.ts'
import type { SimulationEnvironment } from './environment.ts'

/** The private field in which a caller writes its key, to attribute each request that reaches an issuer. */
export const tagField = 62

export const isMoneyMti = (mti: string) => mti[1] === '1' || mti[1] === '2'
export const isApprovalCode = (code: string | undefined) => ['00', '10', '16', '32', '87'].includes(code)

/** Exceeds a process freeze plus a few slow commits. */
const lateApprovalTimeoutMs = 30_000

/** Observes issuer traffic and commits, and checks the invariants that must always hold. */
export class InvariantChecker {
  /** Each request that a gateway wrote to a socket, whether or not it arrived. */
  readonly sentByRrn = new Map<string, { tag: string | undefined; messageId: string; isRepeated: boolean }>()
  readonly rrnByTag = new Map<string, string>()
  /** The RRNs that received an invalid approval. */
  readonly invalidApprovalRrns = new Set<string>()
  /** The last committed version of each operation. */
  readonly storedByRrn = new Map<string, Operation>()
  /** With `confirm: statement`, reads the issuers' ledgers. */
  getOutstandingMinor: ((rrn: string) => number) | undefined
  readonly #environment: SimulationEnvironment
  readonly #quietMs: number
  /** A message id is DE7 followed by DE11. */
  readonly #writtenByMessageId = new Map<string, { rrn: string | undefined; atMs: number }>()
  /** By original data elements: the last remainder sent since the last increment. A full reversal's is zero. */
  readonly #lastRemainderMinor = new Map<string, number>()
  readonly #scheduledAtMs = new Map<string, number>()
  /** The RRNs that an inquiry has confirmed as reversed since they last became REVERSADA. */
  readonly #zeroBalanceRrns = new Set<string>()

  constructor(environment: SimulationEnvironment, quietMs: number) {
    this.#environment = environment
    this.#quietMs = quietMs
  }

  onWritten(message: Message) {
    const { mti, fields } = message
    const [rrn, messageId] = [fields[37], fields[7] + fields[11]]
    this.#environment.writeTrace(
      `wire ${mti} ${messageId} ${rrn ?? '-'} ${fields[4] ?? '-'} ${fields[39] ?? '-'}`,
    )
    if (mti === '0610') this.#onInquiryResponse(message, messageId)
    // A key change has the host's own message id.
    if (isResponse(mti) || (mti[1] === '8' && fields[125] !== undefined)) return
    const earlier = this.#writtenByMessageId.get(messageId)
    if (
      earlier &&
      !(isRepeat(mti) && earlier.rrn === rrn) &&
      !this.#isOvertakenByItsRepeat(message, earlier)
    ) {
      this.#environment.reportViolation('DE7 and DE11 used twice', `${mti} ${messageId}`)
    }
    this.#writtenByMessageId.set(messageId, { rrn, atMs: this.#environment.maxApparentMs })
    if (isMoneyMti(mti)) this.#onRequest(message, messageId)
    this.#checkRemainderOrder(message)
  }

  /** An approval that reaches a healthy gateway after its reversal began must start a new reversal cycle. */
  onApprovalArrived(rrn: string) {
    const environment = this.#environment
    const { result, reversal } = this.storedByRrn.get(rrn) ?? {}
    if (result?.status !== 'INDETERMINADA' || result.responseMti !== null) return
    environment.countOutcome(
      reversal.state === 'REVERSADA' ? 'late approval after REVERSADA' : 'late approval',
    )
    const arrivedAtMs = environment.timeline.nowMs
    environment.timeline.setTimeout(lateApprovalTimeoutMs, () => {
      if (
        environment.lastFailureAtMs >= arrivedAtMs ||
        this.storedByRrn.get(rrn).reversal.cycle > reversal.cycle
      )
        return
      environment.reportViolation('late approval ignored', rrn)
    })
  }

  onStored(operation: Operation, estimateExecutionMs: (timestampMs: number) => number) {
    const environment = this.#environment
    const { kind, rrn, state, result, reversal } = operation
    environment.writeTrace(
      `store ${kind} ${rrn} ${state} ${result?.cause ?? '-'} ${reversal?.state ?? '-'} ${reversal?.step ?? '-'}`,
    )
    if (kind === 'REVERSO') return
    const previous = this.storedByRrn.get(rrn)
    this.storedByRrn.set(rrn, operation)
    if (previous && previous.id !== operation.id) environment.reportViolation('RRN used twice', rrn)
    if (
      previous?.result &&
      previous.result.status !== 'NO_ENVIADA' &&
      previous.result.status !== result?.status
    ) {
      environment.reportViolation(
        'a result changed',
        `${rrn} from ${previous.result.status} to ${result?.status}`,
      )
    }
    if (
      result?.status === 'INDETERMINADA' &&
      (!reversal || !['INDETERMINADA', 'REVERSADA'].includes(state))
    ) {
      environment.reportViolation('indeterminate without a pending reversal', `${rrn} is ${state}`)
    }
    if (!reversal || reversal.state === previous?.reversal?.state) return
    this.#scheduledAtMs.getOrInsert(rrn, estimateExecutionMs(reversal.scheduledAtMs))
    if (reversal.state === 'DISCREPANCIA') environment.countOutcome('DISCREPANCIA')
    if (previous?.reversal?.state === 'REVERSADA') environment.countOutcome('reversal reopened')
    if (reversal.state !== 'REVERSADA') return
    if (
      !(this.getOutstandingMinor ? this.getOutstandingMinor(rrn) === 0 : this.#zeroBalanceRrns.delete(rrn))
    ) {
      environment.reportViolation('REVERSADA without confirmation by the ledger', rrn)
    }
  }

  /** With two nodes, one may be frozen between a commit and its write while the other sends the repeat. */
  #isOvertakenByItsRepeat({ mti, fields }: Message, earlier) {
    return earlier.rrn === fields[37] && (mti[1] === '4' || mti[2] === '2')
  }

  #checkRemainderOrder({ mti, fields }: Message) {
    const original = fields[90] ?? fields[56]
    if (mti[1] === '1' && this.#lastRemainderMinor.get(original) > 0)
      this.#lastRemainderMinor.delete(original)
    if (mti[1] !== '4') return
    const remainderMinor =
      fields[24] === '401'
        ? Number(fields[30].slice(0, 12)) - Number(fields[4])
        : Number(fields[95]?.slice(0, 12) ?? 0)
    if (remainderMinor > this.#lastRemainderMinor.get(original))
      this.#environment.reportViolation(
        'an older remainder was sent after a newer one',
        `${fields[37]} ${remainderMinor}`,
      )
    this.#lastRemainderMinor.set(original, remainderMinor)
  }

  #onRequest({ mti, fields }: Message, messageId: string) {
    const environment = this.#environment
    const [rrn, tag] = [fields[37], fields[tagField]]
    const earlier = this.sentByRrn.get(rrn)
    const row = this.storedByRrn.get(rrn)
    if (row === undefined || row.state === 'NO_ENVIADA')
      environment.reportViolation('sent before it was durable', rrn)
    const isAdviceAgain =
      mti[2] === '2' && earlier?.messageId === messageId && (isRepeat(mti) || earlier.isRepeated)
    if (isAdviceAgain) environment.countOutcome('advice repeated')
    if ((earlier && !isAdviceAgain) || (tag && this.rrnByTag.getOrInsert(tag, rrn) !== rrn)) {
      environment.reportViolation('key sent twice', `${mti} ${rrn} ${tag ?? ''}`)
    }
    this.sentByRrn.set(rrn, { tag, messageId, isRepeated: isRepeat(mti) || earlier?.isRepeated === true })
  }

  #onInquiryResponse({ fields }: Message, messageId: string) {
    const { rrn, atMs } = this.#writtenByMessageId.get(messageId)
    const isZeroBalance = fields[39] === '00' && Number(fields[4]) === 0
    const isAfterGracePeriod = fields[39] === '25' && atMs >= this.#scheduledAtMs.get(rrn) + this.#quietMs
    if (isZeroBalance || isAfterGracePeriod) this.#zeroBalanceRrns.add(rrn)
    if (fields[39] === '25')
      this.#environment.countOutcome(
        `inquiry: no record, ${isAfterGracePeriod ? 'after' : 'within'} the grace period`,
      )
    else if (fields[39] === '00')
      this.#environment.countOutcome(isZeroBalance ? 'inquiry: zero balance' : 'inquiry: amount outstanding')
  }
}
