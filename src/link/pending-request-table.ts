import type { Message } from '../iso/message.ts'
import {
  areConfusable,
  findFieldMismatch,
  findKeyMismatch,
  getFallbackIndexKey,
  getIndexKey,
  type IndexKey,
  isMatch,
  isResponseTo,
  type MatchSettings,
} from '../iso/response-matching.ts'
import type { PendingRequest } from './pending-request.ts'

const noRequests: readonly PendingRequest[] = []

/** The requests that have no outcome yet. Several can have one index key, since a reversal may reuse a STAN. */
export class PendingRequestTable {
  size = 0
  /** Reversals and inquiries. */
  priorityCount = 0
  readonly #settings: MatchSettings
  // A long-lived Map would retain its deleted entries until the next full garbage collection.
  readonly #byIndexKey: Record<IndexKey, readonly PendingRequest[]> = Object.create(null)

  constructor(settings: MatchSettings) {
    this.#settings = settings
  }

  /**
   * Whether a response to `message` could be confused with that of a pending request. Two reversals may differ only in
   * `matchFields`, which a host need not echo: an ambiguous response costs a repeat, but would cost a payment its result.
   */
  hasConflict(message: Message, isPayment: boolean): boolean {
    const { matchKey, matchFields } = this.#settings
    return (this.#byIndexKey[getIndexKey(message, matchKey)] ?? noRequests).some(({ encoded }) =>
      areConfusable(encoded.message, message, isPayment ? matchKey : [...matchKey, ...matchFields]),
    )
  }

  /** The written request that `response` belongs to. Undefined if none matches, or more than one. */
  findByResponse(response: Message): PendingRequest | undefined {
    let match: PendingRequest | undefined
    for (const request of this.#listCandidates(response)) {
      if (!request.connection || !isMatch(request.encoded.message, response, this.#settings)) continue
      if (match) return undefined
      match = request
    }
    return match
  }

  /** Why `findByResponse` found nothing, if a setting may be the cause. */
  explainMismatch(response: Message): string | undefined {
    const { matchKey, matchFields } = this.#settings
    const explanations = this.#listCandidates(response)
      .filter(({ connection }) => connection)
      .map(({ encoded: { message } }) =>
        isResponseTo(message, response, matchKey)
          ? (findFieldMismatch(message, response, matchFields) ??
            `an ${response.mti} matches several requests; add a field that the host echoes to \`matchFields\``)
          : findKeyMismatch(message, response, matchKey),
      )
    return explanations.find((explanation) => explanation !== undefined)
  }

  /** Skips a request that is removed during the iteration. */
  *values(): Generator<PendingRequest> {
    for (const key in this.#byIndexKey) {
      for (const request of this.#byIndexKey[key] ?? noRequests)
        if (this.#byIndexKey[key]?.includes(request)) yield request
    }
  }

  add(request: PendingRequest): void {
    const key = getIndexKey(request.encoded.message, this.#settings.matchKey)
    this.#byIndexKey[key] = this.#byIndexKey[key]?.concat(request) ?? [request]
    this.#updateCounts(request, 1)
  }

  remove(request: PendingRequest): void {
    const key = getIndexKey(request.encoded.message, this.#settings.matchKey)
    const requests = this.#byIndexKey[key] ?? noRequests
    if (requests.length === 1) delete this.#byIndexKey[key]
    else this.#byIndexKey[key] = requests.filter((other) => other !== request)
    this.#updateCounts(request, -1)
  }

  #listCandidates(response: Message): readonly PendingRequest[] {
    const key = getIndexKey(response, this.#settings.matchKey)
    return this.#byIndexKey[key] ?? this.#byIndexKey[getFallbackIndexKey(response)] ?? noRequests
  }

  #updateCounts({ paymentCard }: PendingRequest, change: number): void {
    this.size += change
    if (!paymentCard) this.priorityCount += change
  }
}
