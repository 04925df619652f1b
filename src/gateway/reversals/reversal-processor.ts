import type { Operation, OperationGroup } from '../../domain/operation.ts'
import { findNextPartialReversal } from '../../domain/partial-reversal.ts'
import { requireReversal } from '../../domain/reversal.ts'
import type { SendOutcome } from '../../link/host-link.ts'
import type { Clock } from '../../runtime/clock.ts'
import type { Tracer } from '../../runtime/tracer.ts'
import type { AnsweredOutcome } from '../issuer.ts'
import type { OperationRepository } from '../operation-repository.ts'
import type { SequenceAllocator } from '../sequence-allocator.ts'
import { describeOperation } from '../span-attributes.ts'
import { verifyFollowUps } from './follow-up-verification.ts'
import { type PermitWaiter, PermitWaiters } from './permit-waiters.ts'
import {
  type AttemptServices,
  applyAttemptResponse,
  beginAttempt,
  type ReversalAttempt,
} from './reversal-attempt.ts'
import { type Permit, ReversalPermits } from './reversal-permits.ts'
import { ReversalQueue } from './reversal-queue.ts'

export interface ReversalProcessorOptions extends AttemptServices {
  operations: OperationRepository
  sequence: SequenceAllocator
  clock: Clock
  tracer?: Tracer | undefined
  onError(error: unknown): void
}

/**
 * A concurrency permit and the message id for one message. With it, the transaction that schedules a reversal can
 * also commit its first attempt.
 */
export interface ReversalPermit {
  /** Call inside the transaction: records the reversal's next attempt, if one is due. */
  begin(operation: Operation, nowMs: number, group: OperationGroup): Operation
  /** Call once, after the transaction: sends the committed attempt, or releases the permit. */
  end(isCommitted: boolean): void
}

/** Sends and confirms the pending reversals of one issuer. All state is in the rows, so any node can resume after a crash. */
export class ReversalProcessor {
  readonly #options: ReversalProcessorOptions
  readonly #permits: ReversalPermits
  readonly #waiters: PermitWaiters
  readonly #queue: ReversalQueue
  readonly #inProgressSeqs = new Set<number>()
  #isPolling = false
  #hasBacklog = false
  #isStopped = false

  constructor(options: ReversalProcessorOptions) {
    this.#options = options
    this.#permits = new ReversalPermits(options.issuer.settings.reversalConcurrency, () =>
      this.#waiters.grantFreePermits(),
    )
    this.#waiters = new PermitWaiters(this.#permits, options.clock)
    this.#queue = new ReversalQueue(options.store, options.issuer)
  }

  /** Undefined when the reversal of `target` must wait in the store: the link is down, or no permit is free in `timeoutMs`. */
  async acquirePermit(target: Operation, timeoutMs = 0): Promise<ReversalPermit | undefined> {
    const permit = await this.#waitForPermit(target, timeoutMs)
    if (permit === undefined) return undefined
    const messageId = await this.#options.sequence.allocateMessageId().catch(() => undefined)
    if (messageId === undefined) return void permit.release()
    let attempt: ReversalAttempt | undefined
    return {
      begin: (operation, nowMs, group) => {
        try {
          attempt = this.#canSend()
            ? beginAttempt(this.#options, operation, group, messageId, nowMs)
            : undefined
        } catch (error) {
          // A profile module that throws must not prevent the outcome from being stored.
          attempt = undefined
          this.#options.onError(error)
        }
        return attempt?.operation ?? operation
      },
      end: (isCommitted) => {
        if (isCommitted && attempt !== undefined)
          void this.#processReversal(attempt.operation.seq, permit, attempt)
        else permit.release()
      },
    }
  }

  /** Sends a `partial` whose request is waiting, if a permit is free by its due time. `poll` finds it only afterwards. */
  async sendWhenPermitted(partial: Operation): Promise<void> {
    const permit = await this.#waitForPermit(partial, Number(partial.dueAtMs) - this.#options.store.nowMs())
    if (permit) await this.#processReversal(partial.seq, permit, undefined)
  }

  /** Starts as many due reversals as there are permits for. */
  async poll(): Promise<void> {
    const isBlocked = this.#permits.freeCount === 0 && !this.#waiters.hasRequests
    if (this.#isPolling || isBlocked || !this.#canSend()) return
    this.#isPolling = true
    try {
      const { operations, hasMore } = await this.#queue.readDue()
      // Reversals of failing cards wait for the next periodic poll.
      this.#hasBacklog =
        hasMore && operations.some((operation) => !this.#options.issuer.reversalBacklog.isFailing(operation))
      const waiters = operations
        .filter(({ seq }) => !this.#inProgressSeqs.has(seq))
        .map(
          (operation): PermitWaiter => ({
            reversalClass: this.#queue.classifyNextMessage(operation),
            onPermit: (permit) => void this.#processReversal(operation.seq, permit, undefined),
          }),
        )
      this.#waiters.setDueReversals(waiters)
      this.#waiters.grantFreePermits()
      // Otherwise the next poll fills the permits, from a more recent read.
      if (!this.#waiters.hasRequests) this.#waiters.setDueReversals([])
    } finally {
      this.#isPolling = false
    }
  }

  stop(): Promise<void> {
    this.#isStopped = true
    this.#waiters.cancelAll()
    return this.#permits.waitUntilIdle()
  }

  #canSend(): boolean {
    return !this.#isStopped && this.#options.issuer.canSend
  }

  async #waitForPermit(target: Operation, timeoutMs: number): Promise<Permit | undefined> {
    if (!this.#canSend()) return undefined
    return this.#waiters.acquire(this.#queue.classifyNextMessage(target), timeoutMs)
  }

  /** Sends the reversal's messages for as long as the next one is due at once, and then releases `permit`. */
  async #processReversal(seq: number, permit: Permit, committed: ReversalAttempt | undefined): Promise<void> {
    const { store, clock, issuer, tracer, onError } = this.#options
    this.#inProgressSeqs.add(seq)
    try {
      let attempt = committed ?? (await this.#commitStep(seq, true))
      while (attempt !== undefined) {
        const sent = attempt
        // A node that was paused past its lease sends nothing: another node may have taken over the reversal.
        const deadlineAtMs = clock.monotonicMs() + Math.min(sent.timeoutMs, sent.leaseEndMs - store.nowMs())
        const isInquiry = sent.operation.reversal?.step !== 'reverse'
        const span = tracer?.startTrace(isInquiry ? 'ledger inquiry' : 'reversal', sent.operation)
        const outcome = await issuer.sendPriorityMessage(sent.message, deadlineAtMs, span)
        span?.end(describeOperation(sent.operation))
        this.#recordOutcome(sent.operation, outcome)
        // A timeout needs no write: the lease is also the time of the retry.
        if (outcome.kind !== 'answered') break
        if (sent.followUpsToVerify.length > 0 && !(await verifyFollowUps(this.#options, sent))) break
        const mayContinue = permit.changeClass(this.#queue.classifyLaterMessage(sent.operation))
        attempt = await this.#commitStep(seq, mayContinue, { attempt: sent, outcome })
      }
    } catch (error) {
      this.#hasBacklog = false
      onError(error)
    }
    this.#inProgressSeqs.delete(seq)
    permit.release()
    if (this.#hasBacklog && this.#permits.isHalfFree) this.poll().catch(onError)
  }

  #recordOutcome(operation: Operation, outcome: SendOutcome): void {
    const { issuer, clock } = this.#options
    if (outcome.kind === 'notWritten') return
    const response = outcome.kind === 'answered' ? outcome.response : undefined
    if (response) issuer.reversalBacklog.recordResponse(operation)
    else issuer.reversalBacklog.recordTimeout(operation, clock.monotonicMs())
    if (requireReversal(operation).step !== 'reverse') return
    issuer.health.recordReversalAttempt(
      !response || issuer.profile.parseReversalResponse(response).status === 'temporary',
    )
  }

  /** Stores the response, if there is one, and in the same commit the next message if one is due and `mayContinue`. */
  async #commitStep(
    seq: number,
    mayContinue: boolean,
    answered?: { attempt: ReversalAttempt; outcome: AnsweredOutcome },
  ): Promise<ReversalAttempt | undefined> {
    const options = this.#options
    const messageId = await options.sequence.allocateMessageId()
    let next: ReversalAttempt | undefined
    let successor: Operation | undefined
    await options.operations.update(seq, (stored, nowMs, { group }) => {
      const updated = answered
        ? applyAttemptResponse(options, stored, group, answered.attempt, answered.outcome, nowMs)
        : stored
      successor = answered && findNextPartialReversal(group, stored, updated)
      next =
        mayContinue && this.#canSend()
          ? beginAttempt(options, updated, group, messageId, nowMs, answered?.attempt.card)
          : undefined
      return next?.operation ?? updated
    })
    if (successor) void this.sendWhenPermitted(successor)
    return next
  }
}
