import { BoundedCache } from '../crypto/bounded-cache.ts'
import { type Message, panOf } from '../iso/message.ts'
import { pinBlockField, readKsn, readTerminalId } from '../profiles/security-fields.ts'
import type { Clock } from '../runtime/clock.ts'
import { type RateLimit, TokenBucket } from '../runtime/token-bucket.ts'
import { InvalidPinBlockError } from '../security-module/errors.ts'
import type { SecurityModule } from '../security-module/security-module.ts'
import type { KeyDirectory } from './key-directory.ts'
import type { PinSettings } from './settings.ts'

/** A request whose PIN block is under the key of `source`. */
export interface InboundPin {
  readonly source: PinSettings
  readonly clientName: string
  /** As received. */
  readonly message: Message
}

export type PinRejection = 'invalid_pin_block' | 'pin_rate_limited'

// Whether a crafted block is valid reveals digits of its PIN, so invalid blocks are limited. The terminal limit keeps
// one terminal with a wrong key from reaching the limit of its client.
export const terminalFailureLimit: RateLimit = { burstCount: 10, perSecond: 0.1 }
const clientFailureLimit: RateLimit = { burstCount: 100, perSecond: 1 }
const maxTerminalCount = 10_000

export class PinTranslator {
  /** By client name, for the raw ISO endpoint. */
  rawIsoSources: ReadonlyMap<string, PinSettings> = new Map()
  readonly #module: SecurityModule
  readonly #keys: KeyDirectory
  readonly #clock: Clock
  readonly #clientBuckets = new Map<string, TokenBucket>()
  readonly #terminalBuckets = new BoundedCache<TokenBucket>(maxTerminalCount, () => {})

  constructor(module: SecurityModule, keys: KeyDirectory, clock: Clock) {
    this.#module = module
    this.#keys = keys
    this.#clock = clock
  }

  /** On the raw ISO endpoint, a client's PIN blocks are under the key of its first listener that has one. */
  setListeners(
    listeners: readonly { client: string; security?: { pin: PinSettings | undefined } | undefined }[],
  ): void {
    this.rawIsoSources = new Map(
      listeners
        .toReversed()
        .flatMap(({ client, security }) => (security?.pin ? [[client, security.pin]] : [])),
    )
  }

  /** The PIN block under the key of `destination`. Rejects if the module or a key is unavailable. */
  async translatePin(
    pin: InboundPin,
    destination: PinSettings,
    pan?: string,
  ): Promise<Buffer | PinRejection> {
    const buckets = [
      this.#clientBuckets.getOrInsertComputed(pin.clientName, () => new TokenBucket(clientFailureLimit)),
      this.#terminalBuckets.getOrCreate(
        `${pin.clientName}/${readTerminalId(pin.message)}`,
        () => new TokenBucket(terminalFailureLimit),
      ),
    ]
    const isOverLimit = (): boolean => buckets.some((bucket) => bucket.refill(this.#clock.monotonicMs()) < 1)
    if (isOverLimit()) return 'pin_rate_limited'
    const cardNumber = panOf(pin.message.fields) ?? pan
    const triedKey = this.#keys.findKey(pin.source.key)
    let translated = await this.#translateUnderValidKeys(pin, destination, cardNumber)
    if (translated === undefined) {
      // Another node, or "key import", may have just stored a new key.
      await this.#keys.refresh()
      if (this.#keys.findKey(pin.source.key) !== triedKey)
        translated = await this.#translateUnderValidKeys(pin, destination, cardNumber)
    }
    // Pipelined requests all pass the first check.
    if (isOverLimit()) return 'pin_rate_limited'
    if (translated !== undefined) return translated
    for (const bucket of buckets) bucket.consume(1, this.#clock.monotonicMs())
    return 'invalid_pin_block'
  }

  async #translateUnderValidKeys(
    { source, message }: InboundPin,
    { key: destinationName, format }: PinSettings,
    pan: string | undefined,
  ): Promise<Buffer | undefined> {
    const hex = message.fields[pinBlockField] ?? ''
    if (!/^(?:[\da-f]{16}){1,2}$/i.test(hex)) return undefined
    const ksn = readKsn(message, source.ksnField)
    for (const key of await this.#keys.listValidKeys(source, message)) {
      const translation = {
        source: { key, ksn, format: source.format, workingKeyType: source.workingKeyType },
        destination: { key: this.#keys.requireCurrentKey(destinationName), format },
      }
      try {
        return await this.#module.translatePin(translation, Buffer.from(hex, 'hex'), pan)
      } catch (error) {
        if (!(error instanceof InvalidPinBlockError)) throw error
      }
    }
    return undefined
  }
}
