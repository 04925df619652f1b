import { isUnresolved } from '../../domain/advice-order.ts'
import { isRequestError, type RequestError } from '../../domain/errors.ts'
import { formatAmountField } from '../../domain/money.ts'
import { isAdvice, type Operation } from '../../domain/operation.ts'
import { maskPan } from '../../iso/masking/mask.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import type { Clock } from '../../runtime/clock.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import type { Command, RequestContext, Submission } from '../command.ts'
import type { OperationRepository } from '../operation-repository.ts'
import { computeFingerprint, isSameRequest } from '../request-fingerprints.ts'
import type { RequestProcessor } from '../request-processor.ts'
import { buildIsoCommand, type IsoCommand } from './build-command.ts'
import { deriveKey, getAcquirerMessageId } from './derive-key.ts'
import { findOriginals } from './find-originals.ts'
import { getOriginalReference } from './original-reference.ts'
import { saveUnmatchedReversal } from './unmatched-reversals.ts'

export interface AcquirerContext extends Omit<RequestContext, 'key'> {
  readonly acceptsPartial: boolean
  readonly pinSource?: Command['pinSource']
}

interface AcquirerRequestsOptions {
  store: Store
  keyring: Keyring
  clock: Clock
  operations: OperationRepository
  processor: RequestProcessor
}

/** Long enough for the expiry task to end an operation whose node has stopped. */
const expiryLagMs = 1000

/** Submits acquirers' messages, which have no idempotency key. Rejects with StoreUnavailableError if a read fails. */
export class AcquirerRequests {
  readonly #options: AcquirerRequestsOptions
  /** By client and the STAN or RRN named. An original that arrives just after its reversal must not overtake it. */
  readonly #reversalsInProgress = new Map<string, Promise<unknown>>()

  constructor(options: AcquirerRequestsOptions) {
    this.#options = options
  }

  /** Submits a request or an advice. The repeat of one that is in flight waits for its result. */
  async submitRequest(sender: AcquirerContext, request: InboundRequest): Promise<Submission | RequestError> {
    const { client, channel, traceId, arrivedAtMs, deadlineAtMs } = sender
    const { processor } = this.#options
    if (this.#reversalsInProgress.size > 0)
      await Promise.all(
        [request.stan, request.rrn].map((number) =>
          this.#reversalsInProgress.get(`${client.name} ${number}`),
        ),
      )
    const resolved = await (request.isAdvice
      ? this.#buildAdviceCommand(sender, request)
      : this.#buildCommand(sender, request))
    if (isRequestError(resolved)) return resolved
    const key = await deriveKey(this.#options, client.name, request, resolved.last4)
    const context = { client, channel, key, traceId, arrivedAtMs, deadlineAtMs }
    // The repeat of an advice is forwarded with the first copy's kind and original, whatever its reference now matches.
    const firstCopy = request.isAdvice ? await this.#findByKey(context) : undefined
    const { card, amountMinor, processingCode, currency } = request
    const amount = amountMinor === undefined ? undefined : formatAmountField(amountMinor)
    const formatInput = (pan: string | undefined): string =>
      `socket ${pan} ${amount} ${processingCode} ${currency}`
    const command: Command = {
      kind: firstCopy?.kind ?? resolved.kind,
      target: firstCopy ? (firstCopy.originalId ?? undefined) : resolved.target,
      fingerprintInput: formatInput(card && maskPan(card.pan)),
      getFormat1FingerprintInput: () => formatInput(card?.pan),
      inbound: request,
      card,
      amountMinor,
      currency,
      acceptsPartial: sender.acceptsPartial,
      pinSource: sender.pinSource,
      reference: request.rrn,
      acquirer: getAcquirerMessageId(request),
      isNonFinalCapture: request.isNonFinalCapture,
      review: firstCopy ? undefined : resolved.review,
    }
    const submitted = await processor.submit(context, command)
    const submission = isRequestError(submitted)
      ? await this.#findReplayAfterStoreError(context, command, submitted)
      : submitted
    if (isRequestError(submission) && submission.error === 'advice_deferred') {
      const isResolved = await this.#waitUntilResolved(submission.precedingId, deadlineAtMs)
      return isResolved ? this.submitRequest(sender, request) : submission
    }
    if (isRequestError(submission) || !submission.isReplay || submission.operation.result !== null)
      return submission

    const operation = await this.#waitForOutcome(submission.operation)
    const awaitsRepeat = isAdvice(operation) && operation.result === null && operation.dueAtMs === null
    return awaitsRepeat ? processor.submit(context, command) : { operation, isReplay: true }
  }

  submitReversal(sender: AcquirerContext, request: InboundRequest): Promise<RequestError | undefined> {
    const name = `${sender.client.name} ${getOriginalReference(request).number}`
    const submitting = this.#submitReversal(sender, request)
    const inProgress = Promise.allSettled([this.#reversalsInProgress.get(name), submitting]).then(() => {
      if (this.#reversalsInProgress.get(name) === inProgress) this.#reversalsInProgress.delete(name)
    })
    this.#reversalsInProgress.set(name, inProgress)
    return submitting
  }

  async #submitReversal(sender: AcquirerContext, request: InboundRequest): Promise<RequestError | undefined> {
    const { store, processor } = this.#options
    let resolved = await this.#buildCommand(sender, request)
    if (
      !isRequestError(resolved) &&
      isRequestError(resolved.target) &&
      resolved.target.error === 'original_not_found' &&
      // Its sender has seen the approval, so a partial reversal cannot have overtaken its original.
      request.partialAmount === undefined
    ) {
      await saveUnmatchedReversal(store, sender.client.name, request)
      // An original that was reserved just before that commit did not see the record, so search again.
      resolved = await this.#buildCommand(sender, request)
    }
    if (isRequestError(resolved)) return resolved
    const { target, release } = resolved
    if (typeof target !== 'string') return target

    // One key for each original: every wording and repeat of its reversal is the same request.
    // Each partial reversal has its own, by its STAN and its remainder.
    const key = release
      ? `reversal:${target}:${request.stan}:${release.remainderMinor}`
      : `reversal:${target}`
    const command: Command = {
      kind: 'REVERSO',
      release,
      target,
      inbound: request,
      fingerprintInput: key,
      getFormat1FingerprintInput: () => key,
    }
    const submission = await processor.submit({ ...sender, key }, command)
    return isRequestError(submission) && submission.error !== 'reversal_of_decline' ? submission : undefined
  }

  #buildCommand(sender: AcquirerContext, request: InboundRequest): Promise<IsoCommand | RequestError> {
    const { store } = this.#options
    return buildIsoCommand(this.#options, sender, request, () =>
      findOriginals(store, sender.client.name, request),
    )
  }

  /** An advice that finds its sale voided may have overtaken the reversal of that void. */
  async #buildAdviceCommand(
    sender: AcquirerContext,
    advice: InboundRequest,
  ): Promise<IsoCommand | RequestError> {
    const earlierReversals = [...this.#reversalsInProgress.values()]
    const resolved = await this.#buildCommand(sender, advice)
    const isUnlinked = !isRequestError(resolved) && resolved.review?.reason === 'original_not_approved'
    if (!isUnlinked || earlierReversals.length === 0) return resolved
    await Promise.all(earlierReversals)
    return this.#buildCommand(sender, advice)
  }

  /** Waits for half of the time until `deadlineAtMs`, which leaves the rest to send the deferred advice. */
  async #waitUntilResolved(id: string, deadlineAtMs: number): Promise<boolean> {
    const { operations, store, clock } = this.#options
    const isResolved = (operation: Operation): boolean => !isUnresolved(operation, store.nowMs())
    const untilMs = (clock.monotonicMs() + deadlineAtMs) / 2
    const preceding = await store.queries.findById(id)
    if (preceding === undefined || untilMs >= deadlineAtMs) return false
    return isResolved(await operations.waitUntil(preceding, isResolved, untilMs))
  }

  async #findByKey({ client, key }: RequestContext): Promise<Operation | undefined> {
    return (await this.#options.store.queries.findByKey(client.name, key))[0]
  }

  /** A store that rejects writes can still be read, and a repeat must not be told that nothing was sent. */
  async #findReplayAfterStoreError(
    context: RequestContext,
    command: Command,
    error: RequestError,
  ): Promise<Submission | RequestError> {
    const { keyring } = this.#options
    const operation = error.error === 'store_unavailable' ? await this.#findByKey(context) : undefined
    const isReplay =
      operation && isSameRequest(keyring, operation, command, computeFingerprint(keyring, command))
    return isReplay ? { operation, isReplay } : error
  }

  #waitForOutcome(inFlight: Operation): Promise<Operation> {
    const { operations, store, clock } = this.#options
    // After a backward clock step, the attempt starts in the future, and waiting for that would delay a shutdown.
    const startMs = Math.max(store.nowMs(), inFlight.attemptedAtMs)
    const timeoutMs = Math.max(0, (inFlight.dueAtMs ?? 0) - startMs) + expiryLagMs
    const hasOutcome = ({ result, dueAtMs }: Operation): boolean => result !== null || dueAtMs === null
    return operations.waitUntil(inFlight, hasOutcome, clock.monotonicMs() + timeoutMs)
  }
}
