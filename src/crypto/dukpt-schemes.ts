// The derivation steps of TDES DUKPT (ANSI X9.24-1) and AES DUKPT (ANSI X9.24-3).
import { BlockCipher, type KeyAlgorithm, type KeyType, keyTypes } from './block-cipher.ts'
import { concatAndZero, xorBytes } from './bytes.ts'
import { InvalidKeyError, InvalidKsnError, UnsupportedOperationError } from './errors.ts'

/** The terminal generates a `requestMac`, and verifies a `responseMac`. */
export type DukptKeyPurpose = 'pin' | 'requestMac' | 'responseMac'

export interface Ksn {
  /** Hex. The KSN without its counter, which identifies one terminal's initial key. */
  initialKeyId: string
  counter: number
}

/** The caller of each function zeroes the key that it returns. */
export interface DukptScheme extends Disposable {
  counterBitCount: number
  deriveInitialKey(initialKeyId: Buffer): Buffer
  /** The concatenated keys of `counters`. Each is the counter of `parentKey` with one lower bit set. */
  deriveChildKeys(parentKey: Buffer, initialKeyId: Buffer, counters: number[]): Buffer
  deriveWorkingKey(transactionKey: Buffer, ksn: Ksn, purpose: DukptKeyPurpose, keyType?: KeyType): Buffer
}

/** Returns `ksn` in upper case. Terminals may omit the leading F digits of a TDES KSN, which are restored. */
export function normalizeKsn(algorithm: KeyAlgorithm, ksn = ''): string {
  const pattern = algorithm === 'tdes' ? /^[\da-f]{16,20}$/i : /^[\da-f]{24}$/i
  if (pattern.test(ksn)) return ksn.toUpperCase().padStart(20, 'F')
  throw new InvalidKsnError(
    `invalid KSN of ${ksn.length} characters; ${algorithm} DUKPT requires ${algorithm === 'tdes' ? '16 to 20' : '24'} hex digits`,
  )
}

export function parseKsn(algorithm: KeyAlgorithm, text: string | undefined): Ksn {
  const ksn = normalizeKsn(algorithm, text)
  if (algorithm === 'aes')
    return { initialKeyId: ksn.slice(0, 16), counter: Number.parseInt(ksn.slice(16), 16) }
  const lastBytes = Number.parseInt(ksn.slice(14), 16)
  const idSuffix = ((lastBytes >> 16) & 0xe0).toString(16).padStart(2, '0')
  return { initialKeyId: ksn.slice(0, 14) + idSuffix, counter: lastBytes & 0x1f_ffff }
}

const tdesKeyMask = Buffer.from('C0C0C0C000000000'.repeat(2), 'hex')

const tdesVariantMasks = {
  pin: Buffer.from('00000000000000FF'.repeat(2), 'hex'),
  requestMac: Buffer.from('000000000000FF00'.repeat(2), 'hex'),
  responseMac: Buffer.from('00000000FF000000'.repeat(2), 'hex'),
}

export function createTdesScheme(bdk: BlockCipher): DukptScheme {
  if (bdk.key.length !== 16) {
    throw new InvalidKeyError(`invalid tdes BDK length: ${bdk.key.length} bytes; expected 16`)
  }
  const maskedBdk = bdk.createVariant(tdesKeyMask)
  return {
    counterBitCount: 21,
    deriveInitialKey: (initialKeyId) =>
      concatAndZero([bdk.encryptEcb(initialKeyId), maskedBdk.encryptEcb(initialKeyId)]),
    deriveChildKeys(parentKey, initialKeyId, counters) {
      // A register is the last eight bytes of a KSN.
      const registers = Buffer.allocUnsafe(counters.length * 8)
      for (const [index, counter] of counters.entries()) {
        registers.writeInt32BE(initialKeyId.readInt32BE(2), index * 8)
        registers.writeInt32BE((initialKeyId.readUInt16BE(6) << 16) | counter, index * 8 + 4)
      }
      const childKeys = Buffer.allocUnsafe(counters.length * 16)
      const maskedKey = xorBytes(parentKey, tdesKeyMask)
      deriveTdesHalves(maskedKey, registers, childKeys, 0)
      deriveTdesHalves(parentKey, registers, childKeys, 8)
      maskedKey.fill(0)
      return childKeys
    },
    deriveWorkingKey: (transactionKey, _ksn, purpose) => xorBytes(transactionKey, tdesVariantMasks[purpose]),
    [Symbol.dispose]: () => maskedBdk[Symbol.dispose](),
  }
}

/**
 * Writes one half of each of `childKeys`, at `halfOffset`: its register under single DES with the left half of `key`,
 * whitened with the right half.
 */
function deriveTdesHalves(key: Buffer, registers: Buffer, childKeys: Buffer, halfOffset: 0 | 8): void {
  const { length } = registers
  const whitenByte = (blocks: Buffer, index: number) =>
    (blocks[index] as number) ^ (key[8 + (index % 8)] as number)
  const desKey = Buffer.allocUnsafe(8)
  key.copy(desKey, 0, 0, 8)
  using cipher = new BlockCipher('tdes', desKey)
  const input = Buffer.allocUnsafe(length)
  for (let index = 0; index < length; index++) input[index] = whitenByte(registers, index)
  const output = cipher.encryptEcb(input)
  for (let index = 0; index < length; index++) {
    childKeys[(index >> 3) * 16 + halfOffset + (index % 8)] = whitenByte(output, index)
  }
  input.fill(0)
  output.fill(0)
}

const aesUsageIndicators = {
  pin: 0x1000,
  requestMac: 0x2000,
  responseMac: 0x2001,
  derivation: 0x8000,
  initial: 0x8001,
}

export function createAesScheme(bdk: BlockCipher): DukptScheme {
  const bdkType = bdk.keyType as KeyType
  return {
    counterBitCount: 32,
    deriveInitialKey: (initialKeyId) => deriveAesKey(bdk, 'initial', bdkType, initialKeyId.toString('hex')),
    deriveChildKeys(parentKey, initialKeyId, counters) {
      using cipher = new BlockCipher('aes', Buffer.from(parentKey))
      const hexId = initialKeyId.toString('hex')
      return concatAndZero(
        counters.map((counter) =>
          deriveAesKey(cipher, 'derivation', bdkType, formatAesContext(hexId, counter)),
        ),
      )
    },
    deriveWorkingKey(transactionKey, ksn, purpose, keyType = bdkType) {
      if (keyTypes.indexOf(keyType) > keyTypes.indexOf(bdkType)) {
        throw new UnsupportedOperationError(`working key type ${keyType} is stronger than the ${bdkType} BDK`)
      }
      using cipher = new BlockCipher('aes', Buffer.from(transactionKey))
      return deriveAesKey(cipher, purpose, keyType, formatAesContext(ksn.initialKeyId, ksn.counter))
    },
    [Symbol.dispose]() {},
  }
}

const formatAesContext = (initialKeyId: string, counter: number): string =>
  initialKeyId.slice(8) + counter.toString(16).padStart(8, '0')

/** NIST SP 800-108 counter mode, with AES-ECB. `context` is 16 hex digits. */
function deriveAesKey(
  cipher: BlockCipher,
  usage: keyof typeof aesUsageIndicators,
  keyType: KeyType,
  context: string,
): Buffer {
  const bitCount = Number(keyType.slice(-3))
  const input = Buffer.allocUnsafe(Math.ceil(bitCount / 128) * 16)
  for (let offset = 0; offset < input.length; offset += 16) {
    input[offset] = 1
    input[offset + 1] = 1 + offset / 16
    input.writeUInt16BE(aesUsageIndicators[usage], offset + 2)
    input.writeUInt16BE(keyTypes.indexOf(keyType), offset + 4)
    input.writeUInt16BE(bitCount, offset + 6)
    input.write(context, offset + 8, 'hex')
  }
  return cipher
    .encryptEcb(input)
    .fill(0, bitCount / 8)
    .subarray(0, bitCount / 8)
}
