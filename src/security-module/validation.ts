// The rules that every security module enforces before an operation.
import { assertKeyLength, type KeyAlgorithm } from '../crypto/block-cipher.ts'
import { getWorkingKeyAlgorithm } from '../crypto/dukpt.ts'
import { normalizeKsn } from '../crypto/dukpt-schemes.ts'
import { assertMacSettings } from '../crypto/mac.ts'
import { assertPinKeyAlgorithm, assertTranslationPermitted } from '../crypto/pin-block.ts'
import {
  InvalidKeyError,
  InvalidKsnError,
  InvalidPinBlockError,
  KeyUsageError,
  UnsupportedOperationError,
} from './errors.ts'
import type {
  KeyAttributes,
  KeyHandle,
  KeySelector,
  KeyUsage,
  MacParameters,
  PinTranslation,
  SecurityModuleType,
} from './security-module.ts'

export const defaultKeyLength = 16
const parityBitMask = 0x0101_0101_0101_0101n

export function createKeyHandle(
  moduleType: SecurityModuleType,
  { usage, algorithm, isTerminalKey }: KeyAttributes,
  { kcv, token }: { kcv: string; token: string },
): KeyHandle {
  return { moduleType, usage, algorithm, ...(isTerminalKey && { isTerminalKey }), kcv, token }
}

export function assertKeyUsage(moduleType: SecurityModuleType, key: KeyHandle, ...usages: KeyUsage[]): void {
  if (key.moduleType !== moduleType) {
    throw new InvalidKeyError(
      `the key with KCV ${key.kcv} belongs to the ${key.moduleType} security module; import it into the ${moduleType} module`,
    )
  }
  if (usages.includes(key.usage)) return
  throw new KeyUsageError(
    `the key with KCV ${key.kcv} has usage ${key.usage}; expected ${usages.join(' or ')}`,
  )
}

export function assertMacParameters(moduleType: SecurityModuleType, parameters: MacParameters): void {
  assertKeyUsage(moduleType, parameters.key, 'mac', 'bdk')
  assertMacSettings(parameters.settings, getEffectiveAlgorithm(parameters))
}

export function assertPinTranslation(moduleType: SecurityModuleType, translation: PinTranslation): void {
  const { source, destination } = translation
  assertKeyUsage(moduleType, source.key, 'pin', 'bdk')
  assertKeyUsage(moduleType, destination.key, 'pin')
  assertTranslationPermitted(source.format, destination.format)
  assertPinKeyAlgorithm(source.format, getEffectiveAlgorithm(source))
  assertPinKeyAlgorithm(destination.format, destination.key.algorithm)
}

/** The normalized KSN of a DUKPT `source`. A PIN block cannot be decrypted without it, hence InvalidPinBlockError. */
export function requirePinKsn({ key, ksn }: KeySelector): string {
  try {
    return normalizeKsn(key.algorithm, ksn)
  } catch (error) {
    throw error instanceof InvalidKsnError ? new InvalidPinBlockError(error.message) : error
  }
}

export function assertKeyLengthForUsage({ usage, algorithm }: KeyAttributes, keyLength: number): void {
  assertKeyLength(algorithm, keyLength)
  if (keyLength === 8 && usage !== 'mac') {
    throw new InvalidKeyError(`an 8-byte (single DES) key is permitted only for usage mac, not ${usage}`)
  }
  if (usage === 'bdk' && algorithm === 'tdes' && keyLength !== 16) {
    throw new InvalidKeyError(`a tdes key of usage bdk has 16 bytes, not ${keyLength}`)
  }
}

/**
 * TDES is single DES if two adjacent 8-byte parts of `key` are equal, apart from their parity bits. `key` may be
 * ECB ciphertext, in which equal parts stay equal.
 */
export function assertDistinctKeyParts({ usage, algorithm }: KeyAttributes, key: Buffer): void {
  if (algorithm !== 'tdes' || usage === 'mac') return
  for (let offset = 8; offset < key.length; offset += 8) {
    const difference = key.readBigUInt64BE(offset - 8) ^ key.readBigUInt64BE(offset)
    if ((difference & ~parityBitMask) !== 0n) continue
    throw new InvalidKeyError(
      `a ${key.length}-byte key with two equal adjacent parts (single DES) is permitted only for usage mac, not ${usage}`,
    )
  }
}

/** A KEK must be at least as strong as the key that it exports. */
export function assertKekStrength(
  kek: { algorithm: KeyAlgorithm; length: number },
  key: { algorithm: KeyAlgorithm; length: number },
): void {
  if (kek.algorithm === key.algorithm ? kek.length >= key.length : kek.algorithm === 'aes') return
  throw new UnsupportedOperationError(
    `a ${kek.length}-byte ${kek.algorithm} KEK is weaker than the ${key.length}-byte ${key.algorithm} key to export`,
  )
}

export function parseEncryptedKey(encryptedKey: string): Buffer {
  if (/^(?:[\da-f]{16}){1,4}$/i.test(encryptedKey)) return Buffer.from(encryptedKey, 'hex')
  throw new InvalidKeyError(
    `invalid encrypted key of ${encryptedKey.length} characters; expected 16, 32, 48 or 64 hex digits`,
  )
}

function getEffectiveAlgorithm({ key, workingKeyType }: KeySelector): KeyAlgorithm {
  return key.usage === 'bdk' ? getWorkingKeyAlgorithm(key.algorithm, workingKeyType) : key.algorithm
}
