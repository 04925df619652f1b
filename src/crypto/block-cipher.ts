import { type Cipheriv, createCipheriv, createDecipheriv, type Decipheriv, randomBytes } from 'node:crypto'
import { xorBytes, xorInPlace } from './bytes.ts'
import { InvalidKeyError } from './errors.ts'

/** `tdes` with an 8-byte key is single DES. */
export type KeyAlgorithm = 'tdes' | 'aes'

const keyLengths = { tdes: [8, 16, 24], aes: [16, 24, 32] }

export const blockLengths = { tdes: 8, aes: 16 } as const

/** The algorithm indicator is the index. X9.24-3 and TR-31 key derivation share this numbering. */
export const keyTypes = ['tdes128', 'tdes192', 'aes128', 'aes192', 'aes256'] as const

/** An algorithm and a key length in bits, parity bits included. */
export type KeyType = (typeof keyTypes)[number]

export function assertKeyLength(algorithm: KeyAlgorithm, keyLength: number): void {
  const expected = keyLengths[algorithm]
  if (expected.includes(keyLength)) return
  throw new InvalidKeyError(
    `invalid ${algorithm} key length: ${keyLength} bytes; expected one of ${expected.join(', ')}`,
  )
}

/** Sets the low bit of each byte of `key` for odd parity, which DES ignores and HSMs check. */
export function setOddParity(key: Buffer): Buffer {
  for (const [index, byte] of key.entries()) {
    let parity = byte ^ (byte >> 4)
    parity ^= parity >> 2
    parity ^= parity >> 1
    key[index] = byte ^ (~parity & 1)
  }
  return key
}

export function generateRandomKey(algorithm: KeyAlgorithm, keyLength: number): Buffer {
  assertKeyLength(algorithm, keyLength)
  const key = randomBytes(keyLength)
  return algorithm === 'tdes' ? setOddParity(key) : key
}

/**
 * TDES or AES under one key, without padding. Creating an OpenSSL context costs more than encrypting a block,
 * so each context is created on first use and reused until disposal.
 */
export class BlockCipher implements Disposable {
  readonly algorithm: KeyAlgorithm
  readonly blockLength: number
  readonly #key: Buffer
  #isDisposed = false
  #ecbEncryptor: Cipheriv | undefined
  #ecbDecryptor: Decipheriv | undefined
  #cbcEncryptor: Cipheriv | undefined
  /** The last output block of `#cbcEncryptor`, which OpenSSL XORs into its next input block. */
  #chainingValue: Buffer | undefined

  /** Takes ownership of `key`, which is zeroed on disposal or if its length is invalid. */
  constructor(algorithm: KeyAlgorithm, key: Buffer) {
    if (!keyLengths[algorithm].includes(key.length)) key.fill(0)
    assertKeyLength(algorithm, key.length)
    this.algorithm = algorithm
    this.blockLength = blockLengths[algorithm]
    this.#key = key
  }

  /** The key itself, not a copy. */
  get key(): Buffer {
    if (this.#isDisposed) throw new Error('the BlockCipher is disposed')
    return this.#key
  }

  /** The X9.24-3 and TR-31 name of the key's type. Single DES has none. */
  get keyType(): KeyType | undefined {
    return keyTypes.find((keyType) => keyType === `${this.algorithm}${this.#key.length * 8}`)
  }

  encryptEcb(plaintext: Buffer): Buffer {
    this.#assertWholeBlocks(plaintext)
    this.#ecbEncryptor ??= this.#createContext(createCipheriv, 'ecb', null)
    return this.#ecbEncryptor.update(plaintext)
  }

  decryptEcb(ciphertext: Buffer): Buffer {
    this.#assertWholeBlocks(ciphertext)
    this.#ecbDecryptor ??= this.#createContext(createDecipheriv, 'ecb', null)
    return this.#ecbDecryptor.update(ciphertext)
  }

  /** `iv` defaults to zeros. Overwrites the first block of `plaintext`. */
  encryptCbc(plaintext: Buffer, iv?: Buffer): Buffer {
    this.#assertWholeBlocks(plaintext)
    this.#chainingValue ??= Buffer.alloc(this.blockLength)
    this.#cbcEncryptor ??= this.#createContext(createCipheriv, 'cbc', this.#chainingValue)
    // Cancels the chaining value of the previous call, which restarts the chain in the same context.
    xorInPlace(plaintext, this.#chainingValue)
    if (iv) xorInPlace(plaintext, iv)
    const ciphertext = this.#cbcEncryptor.update(plaintext)
    const lastBlockOffset = ciphertext.length - this.blockLength
    for (let index = 0; index < this.blockLength; index++)
      this.#chainingValue[index] = ciphertext[lastBlockOffset + index] as number
    return ciphertext
  }

  decryptCbc(ciphertext: Buffer, iv: Buffer): Buffer {
    const plaintext = xorInPlace(this.decryptEcb(ciphertext), iv)
    return xorInPlace(plaintext, ciphertext.subarray(0, -this.blockLength), this.blockLength)
  }

  /** Returns a cipher under this key XOR `mask`. The caller disposes of it. */
  createVariant(mask: Uint8Array): BlockCipher {
    return new BlockCipher(this.algorithm, xorBytes(this.key, mask.subarray(0, this.key.length)))
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true
    this.#key.fill(0)
    this.#chainingValue?.fill(0)
    // final() frees the context, and OpenSSL then zeroes its key schedule.
    this.#ecbEncryptor?.final()
    this.#ecbDecryptor?.final()
    this.#cbcEncryptor?.final()
    this.#ecbEncryptor = this.#ecbDecryptor = this.#cbcEncryptor = undefined
  }

  /** A partial block would remain in the reused context, and corrupt the next call. */
  #assertWholeBlocks({ length }: Buffer): void {
    if (length > 0 && length % this.blockLength === 0) return
    throw new RangeError(`input length ${length} is not a positive multiple of ${this.blockLength} bytes`)
  }

  #createContext<Context extends Cipheriv | Decipheriv>(
    createContext: (name: string, key: Buffer, iv: Buffer | null) => Context,
    mode: 'ecb' | 'cbc',
    iv: Buffer | null,
  ): Context {
    const { key } = this
    // Single DES needs OpenSSL's legacy provider; two-key TDES with equal halves is the same function.
    const contextKey = key.length === 8 ? Buffer.concat([key, key]) : key
    const tdesName = key.length === 24 ? 'des-ede3' : 'des-ede'
    const name = this.algorithm === 'aes' ? `aes-${key.length * 8}` : tdesName
    const context = createContext(`${name}-${mode}`, contextKey, iv)
    if (contextKey !== key) contextKey.fill(0)
    context.setAutoPadding(false)
    return context
  }
}
