import type { State } from '../../domain/operation.ts'
import type { InboundRequest } from '../../profiles/inbound-request.ts'
import type { Clock } from '../../runtime/clock.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import type { RequestContext } from '../command.ts'
import { deriveKey } from '../iso-requests/derive-key.ts'
import { isLaterUse } from '../iso-requests/key-uses.ts'
import { CountingKeyFilter } from './counting-key-filter.ts'
import { type ShedMessage, saveShedMessages } from './shed-messages.ts'

export interface RejectionVerifierOptions {
  store: Store
  keyring: Keyring
  clock: Clock
}

interface Rejection extends ShedMessage {
  /** `isSafe` is false if the rejection could hide a charge. */
  onVerified(isSafe: boolean): void
}

const maxBatchSize = 4096

/** Verifies that a rejection which stores no operation hides no charge. */
export class RejectionVerifier {
  /** The keys between admission and the commit of their reservation. A false positive costs one commit. */
  readonly reservingKeys = new CountingKeyFilter()
  readonly #options: RejectionVerifierOptions
  // Two queues, so that an HTTP rejection never waits for a commit.
  readonly #enqueueHttpRejection: (rejection: Rejection) => void
  readonly #enqueueSocketRejection: (rejection: Rejection) => void

  constructor(options: RejectionVerifierOptions) {
    this.#options = options
    this.#enqueueHttpRejection = createBatchQueue(options.clock, (batch) => this.#selectUnsentKeys(batch))
    this.#enqueueSocketRejection = createBatchQueue(options.clock, (batch) =>
      this.#saveUnusedKeyDigests(batch),
    )
  }

  verifyHttpRejection({ client, key }: RequestContext, onVerified: Rejection['onVerified']): void {
    this.#enqueueHttpRejection({ client, key, inbound: undefined, onVerified })
  }

  verifySocketRejection(
    client: RequestContext['client'],
    inbound: InboundRequest,
    onVerified: Rejection['onVerified'],
  ): void {
    // Without either, the key depends on the original's card.
    if (inbound.localTime === undefined && inbound.card === undefined) {
      onVerified(false)
      return
    }
    deriveKey(this.#options, client.name, inbound, inbound.card?.pan.slice(-4) ?? '').then(
      (key) => {
        // Its copy would be taken for a repeat of the previous use, unless this use is stored.
        if (isLaterUse(key)) onVerified(false)
        else this.#enqueueSocketRejection({ client, key, inbound, onVerified })
      },
      () => onVerified(false),
    )
  }

  /** Bypasses `IdempotencyKeyFilter`, which lacks the keys of other nodes and those from before a restart. */
  async #selectKeys(
    batch: Rejection[],
    isUnused: (state: State | undefined) => boolean,
  ): Promise<Rejection[]> {
    const candidates = batch.filter((each) => !this.reservingKeys.mayHaveKey(each.key))
    const lookups = [...Map.groupBy(candidates, ({ client }) => client.name)].map(
      async ([name, rejections]) => {
        const statesByKey = await this.#options.store.queries.findStatesByKeys(
          name,
          rejections.map(({ key }) => key),
        )
        return statesByKey.size === 0
          ? rejections
          : rejections.filter(({ key }) => isUnused(statesByKey.get(key)))
      },
    )
    return (await Promise.all(lookups)).flat()
  }

  #selectUnsentKeys(batch: Rejection[]): Promise<Rejection[]> {
    return this.#selectKeys(batch, (state) => state === undefined || state === 'NO_ENVIADA')
  }

  /**
   * The lookup follows the write, so a concurrent copy either is found or finds its digest. Another node checks for the
   * digest only at the outcome, and then reverses the payment, so a shared store also needs a lookup before the write.
   */
  async #saveUnusedKeyDigests(batch: Rejection[]): Promise<Rejection[]> {
    const { store } = this.#options
    const isUnused = (state: State | undefined): boolean => state === undefined
    const candidates = store.driver.isShared ? await this.#selectKeys(batch, isUnused) : batch
    return this.#selectKeys(await saveShedMessages(store, candidates), isUnused)
  }
}

/** Verifies one batch at a time, so that rejections share their reads. If `selectSafe` rejects, none of its batch is safe. */
function createBatchQueue(
  clock: Clock,
  selectSafe: (batch: Rejection[]) => Promise<Rejection[]>,
): (rejection: Rejection) => void {
  const pending: Rejection[] = []
  let isRunning = false
  const verifyBatch = async (): Promise<void> => {
    const batch = pending.splice(0, maxBatchSize)
    const safeRejections = new Set(await selectSafe(batch).catch(() => []))
    isRunning = pending.length > 0
    if (isRunning) clock.setImmediate(verifyBatch)
    for (const rejection of batch) rejection.onVerified(safeRejections.has(rejection))
  }
  return (rejection) => {
    pending.push(rejection)
    if (!isRunning) clock.setImmediate(verifyBatch)
    isRunning = true
  }
}
