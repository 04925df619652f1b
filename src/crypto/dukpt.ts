import { BlockCipher, type KeyAlgorithm, type KeyType } from './block-cipher.ts'
import { BoundedCache } from './bounded-cache.ts'
import {
  createAesScheme,
  createTdesScheme,
  type DukptKeyPurpose,
  type DukptScheme,
  type Ksn,
  parseKsn,
} from './dukpt-schemes.ts'
import { UnsupportedOperationError } from './errors.ts'

/** One terminal's cached keys. Slot `n` holds a key whose counter's lowest set bit is `n`; the last, the initial key. */
interface KeyRegister {
  keys: Buffer
  /** The counter of the key in each slot. */
  counters: number[]
}

/** The cipher contexts of a parent key cost more than a derivation, so they also derive its next children. */
const maxChildCount = 4

/** The algorithm of a working key of `keyType`. Only AES DUKPT derives a type other than the BDK's. */
export function getWorkingKeyAlgorithm(bdkAlgorithm: KeyAlgorithm, keyType?: KeyType): KeyAlgorithm {
  if (keyType === undefined) return bdkAlgorithm
  if (bdkAlgorithm === 'tdes' && keyType !== 'tdes128') {
    throw new UnsupportedOperationError(`tdes DUKPT derives only tdes128 working keys, not ${keyType}`)
  }
  return keyType.startsWith('aes') ? 'aes' : 'tdes'
}

/**
 * Derives the working keys of one base derivation key (BDK), which the caller owns. The keys of up to
 * `maxTerminalCount` terminals are cached, so a terminal's next transaction takes at most one derivation step.
 * They are zeroed on eviction and on disposal.
 */
export class DukptDeriver implements Disposable {
  readonly #algorithm: KeyAlgorithm
  readonly #keyLength: number
  readonly #scheme: DukptScheme
  readonly #registers: BoundedCache<KeyRegister>

  constructor(bdk: BlockCipher, maxTerminalCount = 20_000) {
    this.#algorithm = bdk.algorithm
    this.#keyLength = bdk.key.length
    this.#scheme = bdk.algorithm === 'tdes' ? createTdesScheme(bdk) : createAesScheme(bdk)
    this.#registers = new BoundedCache(maxTerminalCount, ({ keys }) => keys.fill(0))
  }

  /** `ksn` is hex, and `keyType` defaults to the BDK's. The caller disposes of the result. Throws InvalidKsnError. */
  deriveWorkingKey(ksn: string | undefined, purpose: DukptKeyPurpose, keyType?: KeyType): BlockCipher {
    const algorithm = getWorkingKeyAlgorithm(this.#algorithm, keyType)
    const parsedKsn = parseKsn(this.#algorithm, ksn)
    const transactionKey = this.deriveTransactionKey(parsedKsn)
    return new BlockCipher(
      algorithm,
      this.#scheme.deriveWorkingKey(transactionKey, parsedKsn, purpose, keyType),
    )
  }

  /** Returns a view of the cache, valid until the next call. Counter 0 gives the initial key. */
  deriveTransactionKey({ initialKeyId, counter }: Ksn): Buffer {
    const idBytes = Buffer.from(initialKeyId, 'hex')
    // A new string: `initialKeyId` may be a slice of a message, and would retain its card data.
    const register = this.#registers.getOrCreate(idBytes.toString('latin1'), () =>
      this.#createRegister(idBytes),
    )
    let parentSlot = this.#scheme.counterBitCount
    for (let slot = 31 - Math.clz32(counter); slot >= 0; slot--) {
      const prefix = counter >>> slot
      if ((prefix & 1) === 0) continue
      if (register.counters[slot] !== (prefix << slot) >>> 0)
        this.#deriveChildren(register, idBytes, parentSlot, slot)
      parentSlot = slot
    }
    return this.#getKey(register, parentSlot)
  }

  [Symbol.dispose](): void {
    this.#registers.evictAll()
    this.#scheme[Symbol.dispose]()
  }

  #createRegister(initialKeyId: Buffer): KeyRegister {
    const { counterBitCount } = this.#scheme
    // Not from the shared buffer pool, where each cached register would retain a whole slab.
    const keys = Buffer.alloc((counterBitCount + 1) * this.#keyLength)
    this.#moveKeys(this.#scheme.deriveInitialKey(initialKeyId), keys, counterBitCount)
    return { keys, counters: new Array(counterBitCount + 1).fill(0) }
  }

  /** Fills `firstSlot`, and the slots that follow it, with children of the key in `parentSlot`. */
  #deriveChildren(register: KeyRegister, initialKeyId: Buffer, parentSlot: number, firstSlot: number): void {
    const counters: number[] = []
    for (let slot = firstSlot; slot < parentSlot && counters.length < maxChildCount; slot++) {
      counters.push(((register.counters[parentSlot] as number) | (1 << slot)) >>> 0)
    }
    const childKeys = this.#scheme.deriveChildKeys(this.#getKey(register, parentSlot), initialKeyId, counters)
    this.#moveKeys(childKeys, register.keys, firstSlot)
    for (const [index, counter] of counters.entries()) register.counters[firstSlot + index] = counter
  }

  #getKey({ keys }: KeyRegister, slot: number): Buffer {
    return keys.subarray(slot * this.#keyLength, (slot + 1) * this.#keyLength)
  }

  #moveKeys(source: Buffer, target: Buffer, firstSlot: number): void {
    target.set(source, firstSlot * this.#keyLength)
    source.fill(0)
  }
}
