import { isRequestError, type RequestError } from '../domain/errors.ts'
import { parseIdSeq } from '../domain/identifiers.ts'
import type { Operation } from '../domain/operation.ts'
import { applyReversalRequest } from '../domain/operation-group.ts'
import {
  applyOutcome,
  classifyResponse,
  completeOperation,
  getResult,
  type Outcome,
} from '../domain/outcome.ts'
import { isAwaitingFirstSend } from '../domain/partial-reversal.ts'
import { copySendCountToResult } from '../domain/reversal.ts'
import type { SendOutcome } from '../link/host-link.ts'
import type { Clock } from '../runtime/clock.ts'
import { InFlightCounter } from '../runtime/in-flight-counter.ts'
import { endSpanWhenSettled, getErrorType, type Span, type Tracer } from '../runtime/tracer.ts'
import { StoreUnavailableError } from '../store/driver.ts'
import type { Store } from '../store/store.ts'
import type { ReadSet } from '../store/transaction.ts'
import { getShedRecordName, wasCopyShed } from './admission/shed-messages.ts'
import type { Command, RequestContext, Submission } from './command.ts'
import { reserveIdempotencyKey } from './idempotency.ts'
import { stanLifetimeMs } from './iso-requests/key-uses.ts'
import { listUnmatchedReversalNames, wasReversedBeforeArrival } from './iso-requests/unmatched-reversals.ts'
import type { OperationRepository } from './operation-repository.ts'
import { computeFingerprint } from './request-fingerprints.ts'
import { encryptOriginalCard, type Reservation, type ReservationServices } from './reservation.ts'
import type { ReversalPermit, ReversalProcessor } from './reversals/reversal-processor.ts'
import { applyHostDate } from './settlement/batch-assigner.ts'
import { endRequestSpan } from './span-attributes.ts'
import { listOutcomeTokenNames, resolveToken } from './tokens/token-payments.ts'

export interface RequestProcessorOptions extends ReservationServices {
  readonly store: Store
  readonly operations: OperationRepository
  readonly clock: Clock
  readonly tracer?: Tracer | undefined
  findReversalProcessor(issuerName: string): ReversalProcessor | undefined
}

/** With a permit, one commit stores both a request and its first message. A longer wait would delay its durability. */
const maxPermitWaitMs = 250
const rejectedSend: SendOutcome = { kind: 'notWritten', reason: 'saturated' }

/** The path of every request: reserve its key, send it, and store its outcome. */
export class RequestProcessor {
  readonly #options: RequestProcessorOptions
  #inFlight = new InFlightCounter()
  #earlierRequests: Promise<unknown> | undefined

  constructor(options: RequestProcessorOptions) {
    this.#options = options
  }

  submit(context: RequestContext, command: Command): Promise<Submission | RequestError> {
    const span = this.#options.tracer?.startTrace(command.kind, context)
    if (span === undefined) return this.#process(context, command, undefined)
    span.startChild('queue', { startedAtMs: context.arrivedAtMs }).end()
    const processing = this.#process(context, command, span)
    processing.then(
      (submission) => endRequestSpan(span, context, submission),
      (error) => span.end({}, getErrorType(error)),
    )
    return processing
  }

  async #process(
    context: RequestContext,
    command: Command,
    span: Span | undefined,
  ): Promise<Submission | RequestError> {
    const inFlight = this.#inFlight
    inFlight.increment()
    try {
      const reservation = await endSpanWhenSettled(
        span?.startChild('commit reservation'),
        this.#reserve(context, command),
      )
      if (isRequestError(reservation) || reservation.isReplay) return reservation
      const { operation, pending } = reservation
      if (pending !== undefined) return await this.#send(context, command, operation, pending, span)
      return command.kind === 'REVERSO'
        ? await this.#waitForReversalResponse(context, reservation)
        : reservation
    } finally {
      inFlight.decrement()
    }
  }

  /** Resolves once every request submitted so far has finished. Later ones do not delay it. */
  async waitUntilIdle(): Promise<void> {
    this.#earlierRequests = Promise.all([this.#earlierRequests, this.#inFlight.waitUntilIdle()]).then(
      () => {},
    )
    this.#inFlight = new InFlightCounter()
    await this.#earlierRequests
  }

  async #reserve(context: RequestContext, command: Command): Promise<Reservation | RequestError> {
    const { clock, sequence, keyring, operations } = this.#options
    const queuedAtMs = clock.monotonicMs()
    const readSet: ReadSet = {
      key: [context.client.name, context.key],
      group: typeof command.target === 'string' ? parseIdSeq(command.target) : undefined,
      records: listSocketRecordNames(context, command),
    }
    const fingerprint = computeFingerprint(keyring, command)
    // Reversals are never shed, and must not use up the permits of payments.
    const admission = command.kind === 'REVERSO' ? undefined : this.#options.admission
    admission?.addReservingCount(context, 1)
    const tokenId = command.paymentData?.tokenId
    const tokenResolution =
      tokenId === undefined ? undefined : await resolveToken(this.#options, context, command, tokenId)
    const seq = await sequence.allocateSeq().catch(() => undefined)
    const permit =
      command.kind === 'REVERSO' ? await this.#acquirePermitForTarget(context, readSet.group) : undefined
    const clockStepMs = readSet.records && context.channel === 'socket' ? this.#measureClockStepMs() : 0
    const request = {
      context,
      command,
      fingerprint,
      seq,
      permit,
      tokenResolution,
      encryptedCard: seq === undefined ? undefined : encryptOriginalCard(keyring, command, seq),
      queuedAtMs,
      clockStepMs,
      allocated: {},
      clock,
    }
    let reservation: Reservation | RequestError = { error: 'store_unavailable' }
    try {
      reservation = await operations.transact<Reservation | RequestError>(readSet, (snapshot, nowMs) =>
        reserveIdempotencyKey(this.#options, request, snapshot, nowMs),
      )
    } catch (error) {
      if (!(error instanceof StoreUnavailableError)) throw error
    } finally {
      admission?.addReservingCount(context, -1)
      permit?.end(!isRequestError(reservation) && !reservation.isReplay)
    }
    return reservation
  }

  /** A forward clock step must not expire an unmatched reversal. */
  #measureClockStepMs(): number {
    return this.#options.store.measureForwardStepsMs(stanLifetimeMs)
  }

  async #acquirePermitForTarget(
    context: RequestContext,
    seq: number | undefined,
  ): Promise<ReversalPermit | undefined> {
    const { store, clock, findReversalProcessor } = this.#options
    const target = await store.queries.findBySeq(seq).catch(() => undefined)
    // An acquirer waits only for the commit.
    const timeoutMs =
      context.channel === 'socket'
        ? 0
        : Math.min(maxPermitWaitMs, (context.deadlineAtMs - clock.monotonicMs()) / 4)
    return target && findReversalProcessor(target.issuer)?.acquirePermit(target, timeoutMs)
  }

  async #send(
    context: RequestContext,
    command: Command,
    reserved: Operation,
    { issuer, request }: NonNullable<Reservation['pending']>,
    span: Span | undefined,
  ): Promise<Submission> {
    const { store, operations, admission } = this.#options
    const releaseSendPermit = admission.acquireSendPermit(context, issuer, reserved)
    let sent: SendOutcome | undefined
    try {
      sent = releaseSendPermit ? await issuer.sendRequest(request, reserved, context, span) : rejectedSend
    } finally {
      releaseSendPermit?.(sent?.kind === 'answered')
    }
    const outcome: Outcome =
      sent.kind === 'answered'
        ? classifyResponse(reserved, issuer.parseResponse(sent, request, reserved))
        : { cause: sent.reason }
    issuer.health.recordPayment(outcome, context)
    const isIndeterminate = getResult(outcome) === 'INDETERMINADA'
    const permit = isIndeterminate
      ? await this.#options.findReversalProcessor(reserved.issuer)?.acquirePermit(reserved)
      : undefined
    // Another node may have received its reversal, or shed a copy, between the reservation's read and its commit. So may
    // this node, if the commit of an earlier attempt was reported as failed and stored later.
    const mayHaveRaced = store.driver.isShared || reserved.attempt > 1
    const readSet: ReadSet = {
      records:
        listOutcomeTokenNames(reserved, outcome) ??
        (mayHaveRaced ? listSocketRecordNames(context, command) : undefined),
    }
    const commitSpan = span?.startChild('commit outcome')
    try {
      const operation = await operations.update(
        reserved.seq,
        (stored, nowMs, snapshot) => {
          const isReversed =
            stored.result === null &&
            (wasReversedBeforeArrival(context, command, snapshot, nowMs) ||
              (store.driver.isShared && wasCopyShed(context, command.inbound, snapshot, nowMs)))
          const current = isReversed ? applyReversalRequest(stored, 'requested', nowMs) : stored
          const dated =
            sent.kind === 'answered' && current.result === null
              ? applyHostDate(issuer, current, sent.response, nowMs, request.message)
              : current
          const completed = applyOutcome(dated, reserved.attempt, outcome, nowMs)
          const updated = permit?.begin(completed, nowMs, snapshot.group) ?? completed
          return stored.result === null ? copySendCountToResult(updated) : updated
        },
        readSet,
      )
      commitSpan?.end()
      permit?.end(true)
      const isOwnResult = operation.result === null || operation.result.cause === outcome.cause
      return {
        operation,
        isReplay: false,
        response: sent.kind === 'answered' && isOwnResult ? sent.response : undefined,
      }
    } catch (error) {
      commitSpan?.end({}, getErrorType(error))
      permit?.end(false)
      if (!(error instanceof StoreUnavailableError)) throw error
      // A response that is not stored is not returned. The row stays in flight, and its expiry reverses it.
      return { operation: reserved, isReplay: false }
    }
  }

  /**
   * An acquirer gets its response as soon as a full reversal is durable. A merchant waits for the issuer's. Both also
   * wait for the ledger inquiry of a partial reversal, so that a capture can follow at once.
   */
  async #waitForReversalResponse(context: RequestContext, submission: Submission): Promise<Submission> {
    const { operations, issuers } = this.#options
    const request = submission.operation
    const hasResult = ({ result }: Operation): boolean => result !== null
    if (hasResult(request) || (context.channel === 'socket' && request.reversal === null)) return submission
    const isReady = (stored: Operation): boolean => hasResult(stored) && stored.reversal?.step !== 'inquire'
    const isLinkUp = issuers.findByName(request.issuer)?.link.isUp
    if (isAwaitingFirstSend(request))
      void this.#options.findReversalProcessor(request.issuer)?.sendWhenPermitted(request)
    const current = isLinkUp
      ? await operations.waitUntil(request, isReady, context.deadlineAtMs, { isJustWritten: true })
      : request
    if (hasResult(current)) return { operation: current, isReplay: false }
    const operation = await operations
      .update(request.seq, (stored, nowMs) =>
        hasResult(stored) ? stored : completeOperation(stored, { cause: 'reversal_pending' }, nowMs),
      )
      .catch(() => request)
    return { operation, isReplay: false }
  }
}

/** The records that can stop an acquirer's message: its earlier reversal, or a copy of it that was shed. */
function listSocketRecordNames(context: RequestContext, command: Command): ReadSet['records'] {
  const names = listUnmatchedReversalNames(context, command)
  return names && [...names, getShedRecordName(context, command.inbound)]
}
