import { hash } from 'node:crypto'
import type { Client } from '../domain/client.ts'
import type { Keyring } from '../security/keyring.ts'
import { recordTypes } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'

/** An API key is 256 random bits, so a plain hash protects it. */
export const hashApiKey = (apiKey: string): string => hash('sha256', apiKey, 'base64url')

export const getWebhookSecretContext = (name: string): string => `webhook-secret/${name}`

/** Hosts pad DE42 with spaces or with leading zeros. */
const normalizeMerchantId = (merchantId: string): string => merchantId.trim().replace(/^0+/, '').toUpperCase()

/** An in-memory copy of the stored clients. */
export class ClientCache {
  readonly #store: Store
  readonly #keyring: Keyring
  #runningRefresh: Promise<unknown> = Promise.resolve()
  #queuedRefresh: Promise<void> | undefined
  #revision: number | undefined
  #byName = new Map<string, Client>()
  #byMerchantId = new Map<string, Client[]>()
  #byKeyHash = new Map<string, { client: Client; expiresAtMs: number | null }>()

  constructor(store: Store, keyring: Keyring) {
    this.#store = store
    this.#keyring = keyring
  }

  /**
   * Loads every change that was committed before the call. Concurrent calls share one read, which starts when the
   * running one ends, so a flood of unknown API keys causes one store query at a time.
   */
  refresh(): Promise<void> {
    this.#queuedRefresh ??= this.#runningRefresh.then(() => {
      this.#queuedRefresh = undefined
      const loading = this.#loadClients()
      this.#runningRefresh = Promise.allSettled([loading])
      return loading
    })
    return this.#queuedRefresh
  }

  async #loadClients(): Promise<void> {
    const revision = (await this.#store.queries.findRecord(recordTypes.clientsRevision.name))?.value
    if (revision === this.#revision) return
    const clients = (await this.#store.queries.listRecords(recordTypes.client.prefix)).map(
      ({ value }) => value,
    )
    this.#byName = new Map(clients.map((client) => [client.name, client]))
    this.#byMerchantId = Map.groupBy(clients, ({ merchantId }) => normalizeMerchantId(merchantId))
    this.#byKeyHash = new Map(
      clients.flatMap((client) =>
        client.apiKeys.map(({ hash, expiresAtMs }) => [hash, { client, expiresAtMs }]),
      ),
    )
    this.#revision = revision
  }

  listAll(): Client[] {
    return [...this.#byName.values()]
  }

  findByName(name: string): Client | undefined {
    return this.#byName.get(name)
  }

  findByMerchantId(merchantId: string): readonly Client[] {
    return this.#byMerchantId.get(normalizeMerchantId(merchantId)) ?? []
  }

  authenticate(apiKey: string): Client | undefined {
    const found = this.#byKeyHash.get(hashApiKey(apiKey))
    const hasExpired = found?.expiresAtMs != null && found.expiresAtMs <= this.#store.nowMs()
    return hasExpired ? undefined : found?.client
  }

  decryptWebhookSecret(client: Client): string {
    return this.#keyring.decrypt(getWebhookSecretContext(client.name), client.encryptedWebhookSecret)
  }
}
