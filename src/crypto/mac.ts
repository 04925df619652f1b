import { hash } from 'node:crypto'
import { BlockCipher, blockLengths, type KeyAlgorithm } from './block-cipher.ts'
import { xorInPlace } from './bytes.ts'
import { computeCbcMacs } from './cbc-mac.ts'
import { UnsupportedOperationError } from './errors.ts'

export const macAlgorithms = ['iso9797-1', 'iso9797-3', 'cmac', 'sha256-prefix'] as const

export type MacAlgorithm = (typeof macAlgorithms)[number]

/** ISO 9797-1: 1 appends zeros, 2 appends 0x80 and zeros, 3 also prepends the length to method 1. */
export type PaddingMethod = 1 | 2 | 3

export interface MacSettings {
  algorithm: MacAlgorithm
  /** Applies to `iso9797-1` and `iso9797-3`. Default 1. */
  padding?: PaddingMethod
  /** The MAC is truncated to this many bytes. Default 8. */
  length?: number
  /** If set, the MAC input is this digest of the data. */
  preHash?: 'sha1' | 'sha256'
}

export const defaultMacLength = 8
export const defaultPaddingMethod = 1
const minMacLength = 4

/** Throws UnsupportedOperationError unless a key of `keyAlgorithm` can compute a MAC with `settings`. */
export function assertMacSettings(settings: MacSettings, keyAlgorithm: KeyAlgorithm): void {
  const { algorithm, length = defaultMacLength } = settings
  if (algorithm === 'iso9797-3' && keyAlgorithm !== 'tdes') {
    throw new UnsupportedOperationError(`MAC algorithm iso9797-3 requires a tdes key, not ${keyAlgorithm}`)
  }
  const maxLength = algorithm === 'sha256-prefix' ? 32 : blockLengths[keyAlgorithm]
  if (Number.isInteger(length) && length >= minMacLength && length <= maxLength) return
  throw new UnsupportedOperationError(
    `invalid MAC length ${length}: ${algorithm} with key algorithm ${keyAlgorithm} gives ${minMacLength} to ${maxLength} bytes`,
  )
}

export function applyPreHash({ preHash }: MacSettings, data: Buffer): Buffer {
  return preHash ? hash(preHash, data, 'buffer') : data
}

/** Computes MACs under `cipher`, and caches the subkeys. Disposal zeroes them; the caller owns `cipher`. */
export class MacGenerator implements Disposable {
  readonly #cipher: BlockCipher
  #singleDesCipher: BlockCipher | undefined
  #cmacSubkeys: [fullBlock: Buffer, paddedBlock: Buffer] | undefined

  constructor(cipher: BlockCipher) {
    this.#cipher = cipher
  }

  generateMac(settings: MacSettings, data: Buffer): Buffer {
    return this.generateMacs(settings, [data])[0] as Buffer
  }

  /** Faster than `generateMac` for each of `inputs`, which must not be empty. */
  generateMacs(settings: MacSettings, inputs: readonly Buffer[]): Buffer[] {
    assertMacSettings(settings, this.#cipher.algorithm)
    const fullMacs = this.#computeFullMacs(
      settings,
      inputs.map((data) => applyPreHash(settings, data)),
    )
    const fullLength = fullMacs.length / inputs.length
    const { length = defaultMacLength } = settings
    return inputs.map((_, index) => {
      // A copy, since `fullMacs` also holds what the truncation omits.
      const mac = Buffer.allocUnsafe(length)
      for (let byte = 0; byte < length; byte++) mac[byte] = fullMacs[index * fullLength + byte] as number
      return mac
    })
  }

  /** NIST SP 800-38B, untruncated. `data` may be a secret: the working copy is zeroed. */
  computeCmac(data: Buffer): Buffer {
    return this.#computeFullMacs({ algorithm: 'cmac' }, [data])
  }

  [Symbol.dispose](): void {
    this.#singleDesCipher?.[Symbol.dispose]()
    for (const subkey of this.#cmacSubkeys ?? []) subkey.fill(0)
    this.#singleDesCipher = this.#cmacSubkeys = undefined
  }

  /** The untruncated MACs of `inputs`, concatenated. */
  #computeFullMacs(
    { algorithm, padding = defaultPaddingMethod }: MacSettings,
    inputs: readonly Buffer[],
  ): Buffer {
    const cipher = this.#cipher
    const padInput = (data: Buffer): Buffer => padData(data, cipher.blockLength, padding)
    switch (algorithm) {
      case 'iso9797-1':
        return computeCbcMacs(cipher, inputs.map(padInput))
      case 'iso9797-3':
        return this.#computeRetailMacs(inputs.map(padInput))
      case 'cmac':
        return computeCbcMacs(
          cipher,
          inputs.map((data) => this.#buildCmacBlocks(data)),
        )
      case 'sha256-prefix':
        return Buffer.concat(inputs.map((data) => hashWithPrefix(cipher.key, data)))
    }
  }

  #buildCmacBlocks(data: Buffer): Buffer {
    const { blockLength } = this.#cipher
    this.#cmacSubkeys ??= deriveCmacSubkeys(this.#cipher)
    const isLastBlockFull = data.length > 0 && data.length % blockLength === 0
    const blocks = padData(data, blockLength, isLastBlockFull ? 1 : 2)
    return xorInPlace(blocks, this.#cmacSubkeys[isLastBlockFull ? 0 : 1], blocks.length - blockLength)
  }

  /** Single DES CBC on every block but the last, which gets TDES. */
  #computeRetailMacs(messages: Buffer[]): Buffer {
    this.#singleDesCipher ??= new BlockCipher('tdes', Buffer.copyBytesFrom(this.#cipher.key, 0, 8))
    const lastInputs = computeCbcMacs(
      this.#singleDesCipher,
      messages.map((blocks) => blocks.subarray(0, -8)),
    )
    for (const [index, blocks] of messages.entries()) xorInPlace(lastInputs, blocks.subarray(-8), index * 8)
    return this.#cipher.encryptEcb(lastInputs)
  }
}

function hashWithPrefix(key: Buffer, data: Buffer): Buffer {
  const input = Buffer.concat([key, data])
  const digest = hash('sha256', input, 'buffer')
  input.fill(0)
  return digest
}

/** Returns a padded copy of `data`, of at least one block. */
function padData(data: Buffer, blockLength: number, method: PaddingMethod): Buffer {
  const dataOffset = method === 3 ? blockLength : 0
  const blockCount = Math.max(1, Math.ceil((data.length + (method === 2 ? 1 : 0)) / blockLength))
  const padded = Buffer.allocUnsafe(dataOffset + blockCount * blockLength).fill(0)
  padded.set(data, dataOffset)
  if (method === 2) padded[data.length] = 0x80
  if (method === 3) padded.writeUIntBE(data.length * 8, blockLength - 6, 6)
  return padded
}

function deriveCmacSubkeys(cipher: BlockCipher): [Buffer, Buffer] {
  const first = doubleInGaloisField(cipher.encryptEcb(Buffer.alloc(cipher.blockLength)))
  return [first, doubleInGaloisField(Buffer.copyBytesFrom(first))]
}

/** Multiplies `block` by x in place, without a branch on its value. */
function doubleInGaloisField(block: Buffer): Buffer {
  const reduction = -(block.readUInt8(0) >> 7) & (block.length === 16 ? 0x87 : 0x1b)
  for (let index = 0; index < block.length; index++) {
    const carry = index + 1 < block.length ? block.readUInt8(index + 1) >> 7 : 0
    block[index] = (block.readUInt8(index) << 1) | carry
  }
  return xorInPlace(block, Uint8Array.of(reduction), block.length - 1)
}
