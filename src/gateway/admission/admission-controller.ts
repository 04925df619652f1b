import type { Operation } from '../../domain/operation.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import type { Clock } from '../../runtime/clock.ts'
import { type Logger, withRateLimitByCause } from '../../runtime/logger.ts'
import type { RequestContext } from '../command.ts'
import type { Issuer } from '../issuer.ts'
import { AdmissionQueue } from './admission-queue.ts'
import { ClientLoad, type IssuerUsage, type RequestTiming } from './client-load.ts'
import { RejectionVerifier, type RejectionVerifierOptions } from './rejection-verifier.ts'

/** Every reason to reject a request for load. docs/guarantees.md has a row for each. */
type OverloadReason = 'node_queue' | 'store_delay' | 'reversal_backlog' | 'link_limit' | 'host_queue'

/**
 * The context with which to process a request, or why it is rejected. A request that cannot be rejected safely gets a
 * context whose deadline has passed: it replays what its key has stored, and sends nothing.
 */
export type AdmissionDecision<Context> = Context | 'overloaded' | 'rate_limited'

/** Call once, when the payment has its outcome. */
export type ReleaseSendPermit = (isAnswered: boolean) => void

/**
 * An HTTP request that was unread for `unreadMs` shows that reading and rejecting take the whole CPU. Its rejection
 * then waits until `marginMs` before its deadline, which delays the connection's next request.
 */
const inputBound = { unreadMs: 500, marginMs: 250 }

const createClientLoad = (): ClientLoad => new ClientLoad()

/**
 * Takes every decision to reject a request for load: on its arrival, at its reservation, and before it is sent. A
 * reversal reaches none of the three.
 */
export class AdmissionController {
  readonly #clock: Clock
  readonly #selectLog: ReturnType<typeof withRateLimitByCause>
  readonly #loadsByClient = new Map<string, ClientLoad>()
  readonly #queue: AdmissionQueue
  readonly #verifier: RejectionVerifier

  constructor(options: RejectionVerifierOptions & { log: Logger }) {
    this.#clock = options.clock
    this.#selectLog = withRateLimitByCause(options.log, options.clock)
    this.#queue = new AdmissionQueue(options.clock)
    this.#verifier = new RejectionVerifier(options)
  }

  /** `isPayment` is true if `context.key` names an operation. */
  admitHttpRequest(
    context: RequestContext,
    isPayment: boolean,
    onDecision: (decision: AdmissionDecision<RequestContext>) => void,
  ): void {
    const load = this.#getClientLoad(context)
    const rejectRequest = (reason: 'overloaded' | 'rate_limited'): void => {
      if (!isPayment) return void onDecision(reason)
      this.#verifier.verifyHttpRejection(context, (isSafe) =>
        onDecision(isSafe ? reason : this.#expireContext(context)),
      )
    }
    const nowMs = this.#clock.monotonicMs()
    if (!load.consumeRateToken(context.client, nowMs)) {
      rejectRequest('rate_limited')
      return
    }
    const onDequeued = (isAdmitted: boolean): void => {
      if (isAdmitted) return void onDecision(context)
      this.#logRejection('node_queue', context)
      const delayMs = context.deadlineAtMs - inputBound.marginMs - this.#clock.monotonicMs()
      if (nowMs - context.arrivedAtMs < inputBound.unreadMs || delayMs <= 0) rejectRequest('overloaded')
      else this.#clock.setTimeout(delayMs, () => rejectRequest('overloaded'))
    }
    this.#queue.delayBatchForAccepts(nowMs - context.arrivedAtMs)
    this.#queue.enqueueRequest(load, { context, isPayment, onDequeued })
  }

  /** Returns undefined if `inbound` is admitted at once. An advice always is: it reports what has already happened. */
  admitSocketMessage<Context extends RequestTiming>(
    context: Context,
    inbound: InboundRequest,
  ): Promise<Context | 'overloaded'> | undefined {
    const load = this.#getClientLoad(context)
    if (inbound.isAdvice || this.#queue.tryAdmitPayment(load, context)) return undefined
    return new Promise((resolve) => {
      const onDequeued = (isAdmitted: boolean): void => {
        if (isAdmitted) return void resolve(context)
        this.#logRejection('node_queue', context)
        this.#verifier.verifySocketRejection(context.client, inbound, (isSafe) =>
          resolve(isSafe ? 'overloaded' : this.#expireContext(context)),
        )
      }
      this.#queue.enqueueRequest(load, { context, isPayment: true, onDequeued })
    })
  }

  /** Call with 1 before the reservation of `context.key`, and with -1 once it has ended. */
  addReservingCount(context: RequestContext, change: 1 | -1): void {
    this.#queue.addReservingCount(this.#getClientLoad(context), change)
    this.#verifier.reservingKeys.addKey(context.key, change)
  }

  /**
   * The cause with which to store `operation` as unsent, if it is rejected. `queuedAtMs` is when it began to wait for
   * the store. It reserves nothing, so a transaction that runs again may call it again.
   */
  checkReservation(
    context: RequestTiming,
    issuer: Issuer,
    operation: Operation,
    queuedAtMs: number,
    nowMs: number,
  ): 'saturated' | 'deadline' | undefined {
    if (context.deadlineAtMs <= queuedAtMs) return 'deadline'
    if (!this.#admitToIssuer(this.#getClientLoad(context), context, issuer, operation, nowMs))
      return 'saturated'
    // The outcome would wait for the store as long again, and an unsent request costs less than an indeterminate one.
    const wouldMissDeadline = nowMs - queuedAtMs > context.deadlineAtMs - nowMs
    if (!wouldMissDeadline) return undefined
    this.#logRejection('store_delay', context)
    return 'deadline'
  }

  /** Counts the committed `operation` as in flight to `issuer`. Returns undefined if it must not be sent. */
  acquireSendPermit(
    context: RequestTiming,
    issuer: Issuer,
    operation: Operation,
  ): ReleaseSendPermit | undefined {
    const sentAtMs = this.#clock.monotonicMs()
    const load = this.#getClientLoad(context)
    const usage = this.#admitToIssuer(load, context, issuer, operation, sentAtMs)
    if (usage === undefined) return undefined
    const sample = issuer.load.queueDelay.recordSend(issuer.load.paymentCount++)
    usage.inFlightCount++
    return (isAnswered) => {
      issuer.load.paymentCount--
      usage.inFlightCount--
      if (!isAnswered) return
      sample.latencyMs = this.#clock.monotonicMs() - sentAtMs
      load.recordHostLatency(sample.latencyMs)
    }
  }

  /** Returns undefined if `issuer` has no capacity for `operation`. */
  #admitToIssuer(
    { usagesByIssuer }: ClientLoad,
    context: RequestTiming,
    { name, load, reversalBacklog }: Issuer,
    operation: Operation,
    nowMs: number,
  ): IssuerUsage | undefined {
    let usage = usagesByIssuer.get(name)
    if (usage === undefined) {
      usage = { clientName: context.client.name, inFlightCount: 0, lastRequestAtMs: 0, timeoutMs: 0 }
      usagesByIssuer.set(name, usage)
    }
    usage.lastRequestAtMs = nowMs
    usage.timeoutMs = context.deadlineAtMs - nowMs
    // Admitting payments while a backlog drains neither starves them nor lets them outpace it.
    const isBacklogStalled = reversalBacklog.isOverLimit && !reversalBacklog.isDraining
    const reason =
      isBacklogStalled && reversalBacklog.isFailing(operation)
        ? 'reversal_backlog'
        : load.findExceededLimit(usage, this.#loadsByClient, nowMs)
    if (reason === undefined) return usage
    this.#logRejection(reason, context, name)
    return undefined
  }

  #getClientLoad({ client }: RequestTiming): ClientLoad {
    return this.#loadsByClient.getOrInsertComputed(client.name, createClientLoad)
  }

  #expireContext<Context extends RequestTiming>(context: Context): Context {
    return { ...context, deadlineAtMs: Math.min(context.deadlineAtMs, this.#clock.monotonicMs()) }
  }

  #logRejection(reason: OverloadReason, { client, arrivedAtMs }: RequestTiming, issuer?: string): void {
    const waitedMs = Math.round(this.#clock.monotonicMs() - arrivedAtMs)
    const fields = { reason, client: client.name, issuer, waitedMs }
    this.#selectLog(reason, issuer ?? '').warn(fields, 'gateway overloaded')
  }
}
