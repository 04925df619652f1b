import { BlockCipher, generateRandomKey } from '../../crypto/block-cipher.ts'
import { isEqualInConstantTime, xorInPlace } from '../../crypto/bytes.ts'
import { assertKcvMatches, computeKcv } from '../../crypto/kcv.ts'
import { MacGenerator } from '../../crypto/mac.ts'
import { translatePinBlock } from '../../crypto/pin-block.ts'
import { unwrapKeyBlock, wrapKeyBlock } from '../../crypto/tr31.ts'
import { parseKeyBlock } from '../../crypto/tr31-format.ts'
import {
  InvalidKeyError,
  InvalidKsnError,
  ModuleUnavailableError,
  UnsupportedOperationError,
} from '../errors.ts'
import { assertHeaderMatches, buildKeyBlockHeader } from '../key-block-attributes.ts'
import type {
  GeneratedKey,
  KeyExportOptions,
  KeyHandle,
  KeySource,
  KeySpec,
  MacParameters,
  PinTranslation,
  SecurityModule,
} from '../security-module.ts'
import {
  assertDistinctKeyParts,
  assertKekStrength,
  assertKeyLengthForUsage,
  assertKeyUsage,
  assertMacParameters,
  assertPinTranslation,
  createKeyHandle,
  defaultKeyLength,
  parseEncryptedKey,
  requirePinKsn,
} from '../validation.ts'
import { formatAssociatedData, KeyCache, type KeyEncryption, type LoadedKey } from './key-cache.ts'
import { MacBatcher } from './mac-batcher.ts'

/** Computes in this process, so clear keys and PINs exist in its memory. It does not meet PCI PIN's HSM requirement. */
export class SoftwareSecurityModule implements SecurityModule {
  readonly type = 'software'
  readonly #encryption: KeyEncryption
  readonly #keyCache: KeyCache
  readonly #macBatcher = new MacBatcher((parameters, inputs) => this.#computeMacs(parameters, inputs))
  #isClosed = false

  constructor(encryption: KeyEncryption) {
    this.#encryption = encryption
    this.#keyCache = new KeyCache(encryption)
  }

  generateMac(parameters: MacParameters, data: Buffer): Promise<Buffer> {
    return this.#macBatcher.computeMac(parameters, data)
  }

  async verifyMac(parameters: MacParameters, data: Buffer, mac: Buffer): Promise<boolean> {
    try {
      return isEqualInConstantTime(await this.#macBatcher.computeMac(parameters, data), mac)
    } catch (error) {
      if (error instanceof InvalidKsnError) return false
      throw error
    }
  }

  async translatePin(translation: PinTranslation, pinBlock: Buffer, pan?: string): Promise<Buffer> {
    this.assertTranslationSupported(translation)
    const { source, destination } = translation
    const { cipher, dukptDeriver } = this.#loadKey(source.key)
    using workingKey = dukptDeriver?.deriveWorkingKey(requirePinKsn(source), 'pin', source.workingKeyType)
    return translatePinBlock(
      { cipher: workingKey ?? cipher, format: source.format },
      { cipher: this.#loadKey(destination.key).cipher, format: destination.format },
      pinBlock,
      pan,
    )
  }

  async importKey(spec: KeySpec, source: KeySource): Promise<KeyHandle> {
    this.#assertOpen()
    using cipher = new BlockCipher(spec.algorithm, this.#recoverKey(spec, source))
    assertKeyLengthForUsage(spec, cipher.key.length)
    assertDistinctKeyParts(spec, cipher.key)
    if (source.kcv !== undefined || source.type === 'ecb') {
      assertKcvMatches(source.kcv ?? '', computeKcv(cipher, 16))
    }
    return this.#createHandle(spec, cipher)
  }

  async generateKey(spec: KeySpec, { kek, format }: KeyExportOptions): Promise<GeneratedKey> {
    const { algorithm, length = defaultKeyLength } = spec
    const kekCipher = this.#loadKek(kek)
    assertKeyLengthForUsage(spec, length)
    assertKekStrength({ algorithm: kek.algorithm, length: kekCipher.key.length }, { algorithm, length })
    if (format === 'ecb') assertEcbKeyLength(kekCipher, length)
    using cipher = new BlockCipher(algorithm, generateRandomKey(algorithm, length))
    const exportedKey =
      format === 'ecb'
        ? kekCipher.encryptEcb(cipher.key).toString('hex').toUpperCase()
        : wrapKeyBlock(kekCipher, buildKeyBlockHeader(spec, kek.algorithm), cipher.key)
    return { key: this.#createHandle(spec, cipher), exportedKey }
  }

  assertMacSupported(parameters: MacParameters): void {
    assertMacParameters(this.type, parameters)
  }

  assertTranslationSupported(translation: PinTranslation): void {
    assertPinTranslation(this.type, translation)
  }

  releaseKey(key: KeyHandle): void {
    this.#keyCache.evictKey(key)
  }

  isAvailable(): boolean {
    return !this.#isClosed
  }

  async close(): Promise<void> {
    this.#isClosed = true
    this.#keyCache.evictAll()
  }

  #computeMacs(parameters: MacParameters, inputs: Buffer[]): Buffer[] {
    this.assertMacSupported(parameters)
    const { key, settings, ksn, direction, workingKeyType } = parameters
    const { macGenerator, dukptDeriver } = this.#loadKey(key)
    if (!dukptDeriver) return macGenerator.generateMacs(settings, inputs)
    const purpose = direction === 'response' ? 'responseMac' : 'requestMac'
    using workingKey = dukptDeriver.deriveWorkingKey(ksn, purpose, workingKeyType)
    using generator = new MacGenerator(workingKey)
    return generator.generateMacs(settings, inputs)
  }

  /** Returns the clear key in a new buffer. */
  #recoverKey(spec: KeySpec, source: KeySource): Buffer {
    switch (source.type) {
      case 'components':
        return combineComponents(source.components)
      case 'ecb': {
        const kekCipher = this.#loadKek(source.kek)
        const encryptedKey = parseEncryptedKey(source.encryptedKey)
        assertEcbKeyLength(kekCipher, encryptedKey.length)
        return kekCipher.decryptEcb(encryptedKey)
      }
      case 'tr31': {
        const kekCipher = this.#loadKek(source.kek)
        assertHeaderMatches(parseKeyBlock(source.keyBlock).header, spec)
        return unwrapKeyBlock(kekCipher, source.keyBlock).key
      }
      case 'lmk':
        throw new UnsupportedOperationError(
          'the software security module has no LMK; import the key from components, or under a KEK',
        )
    }
  }

  #createHandle(spec: KeySpec, cipher: BlockCipher): KeyHandle {
    const token = this.#encryption.encrypt(cipher.key, formatAssociatedData(spec))
    return createKeyHandle(this.type, spec, { kcv: computeKcv(cipher), token })
  }

  #loadKek(kek: KeyHandle): BlockCipher {
    assertKeyUsage(this.type, kek, 'kek')
    return this.#loadKey(kek).cipher
  }

  #loadKey(key: KeyHandle): LoadedKey {
    this.#assertOpen()
    return this.#keyCache.loadKey(key)
  }

  #assertOpen(): void {
    if (this.#isClosed) throw new ModuleUnavailableError('the software security module is closed')
  }
}

function combineComponents(components: Buffer[]): Buffer {
  const lengths = components.map((component) => component.length)
  if (new Set(lengths).size !== 1) {
    throw new InvalidKeyError(
      `expected one or more key components of equal length; lengths in bytes: [${lengths.join(', ')}]`,
    )
  }
  // Equal components cancel each other, which would leave a key that fewer custodians know.
  const hasDuplicate = components.some((component, index) =>
    components.slice(0, index).some((other) => isEqualInConstantTime(component, other)),
  )
  if (hasDuplicate) throw new InvalidKeyError('two key components are equal; enter each component once')
  return components.reduce((key, component) => xorInPlace(key, component), Buffer.alloc(lengths[0] ?? 0))
}

function assertEcbKeyLength({ algorithm, blockLength }: BlockCipher, keyLength: number): void {
  if (keyLength % blockLength === 0) return
  throw new InvalidKeyError(
    `key length ${keyLength} is not a multiple of the ${blockLength}-byte block of the ${algorithm} KEK; use TR-31`,
  )
}
