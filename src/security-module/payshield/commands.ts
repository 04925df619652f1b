// Builds payShield host commands. Each is Latin-1 text: a two-character code, then its fields without separators.
import type { MacSettings } from '../../crypto/mac.ts'
import { defaultMacLength, defaultPaddingMethod } from '../../crypto/mac.ts'
import { assertPinBlockLength, getAccountNumber } from '../../crypto/pin-block.ts'
import { parseKeyBlock } from '../../crypto/tr31-format.ts'
import { InvalidKeyError, UnsupportedOperationError } from '../errors.ts'
import { assertHeaderMatches, buildKeyBlockHeader } from '../key-block-attributes.ts'
import type {
  KeyAttributes,
  KeyExportOptions,
  KeyHandle,
  KeySource,
  KeySpec,
  PinTranslation,
} from '../security-module.ts'
import {
  assertDistinctKeyParts,
  assertKeyLengthForUsage,
  defaultKeyLength,
  parseEncryptedKey,
  requirePinKsn,
} from '../validation.ts'
import { findKeyLength } from './responses.ts'

const zoneKeyTypes = { kek: '000', pin: '001', mac: '008', bdk: '009' }
const terminalKeyTypes = { kek: '002', pin: '002', mac: '003', bdk: '009' }
const pinFormatCodes = { 0: '01', 1: '05', 3: '47', 4: '48' }
const maxPinLength = '12'
/** Digits of the BDK identifier (10), sub-key identifier (0) and device identifier (5), which fill a 20-digit KSN. */
const ksnDescriptor = 'A05'
const maxMacDataLength = 32_000

/** A token under a key block LMK starts with S; one under a variant LMK starts with U or T. */
export const isKeyBlockToken = (token: string) => token.startsWith('S')

/** Fields have no separators, so a malformed `token` would be parsed as the fields that follow it. */
function requireToken(token: string): string {
  if (/^[UTS]/.test(token) && findKeyLength(token) === token.length) return token
  throw new InvalidKeyError(
    `invalid key under the LMK (${token.length} characters); expected U and 32 hex digits, T and 48, or S and a key block`,
  )
}

/** `token` is any key under the LMK, and only selects the LMK scheme. */
function getKeyType({ usage, isTerminalKey }: KeyAttributes, token: string): string {
  if (isKeyBlockToken(token)) return 'FFF'
  return (isTerminalKey ? terminalKeyTypes : zoneKeyTypes)[usage]
}

function getLmkScheme(kek: KeyHandle, keyLength: number): string {
  if (keyLength !== 16 && keyLength !== 24) {
    throw new UnsupportedOperationError(
      `the payshield module supports keys of 16 or 24 bytes, not ${keyLength}`,
    )
  }
  if (isKeyBlockToken(kek.token)) return 'S'
  return keyLength === 16 ? 'U' : 'T'
}

/** The ANSI X9.17 (ECB) scheme. */
const getEcbScheme = (keyLength: number) => (keyLength === 16 ? 'X' : 'Y')

const formatHex = (bytes: Buffer) => bytes.toString('hex').toUpperCase()

/** M6 generates a MAC; M8 verifies `mac`. `data` is sent as one binary block. */
export function buildMacCommand(key: KeyHandle, settings: MacSettings, data: Buffer, mac?: Buffer): string {
  if (data.length > maxMacDataLength) {
    throw new UnsupportedOperationError(`MAC data length ${data.length} exceeds ${maxMacDataLength} bytes`)
  }
  const { algorithm, padding = defaultPaddingMethod, length = defaultMacLength } = settings
  const modeAndInputFormat = '00'
  return [
    mac ? 'M8' : 'M6',
    modeAndInputFormat,
    length === 4 ? '0' : '1',
    algorithm === 'iso9797-1' ? '1' : '3',
    padding,
    getKeyType(key, key.token),
    requireToken(key.token),
    data.length.toString(16).toUpperCase().padStart(4, '0'),
    data.toString('latin1'),
    mac ? formatHex(mac) : '',
  ].join('')
}

/** G0 translates from DUKPT, CA from a terminal PIN key, and CC from a zone PIN key. */
export function buildPinCommand(
  { source, destination }: PinTranslation,
  pinBlock: Buffer,
  pan?: string,
): string {
  assertPinBlockLength(source.format, pinBlock)
  const keys = requireToken(source.key.token) + requireToken(destination.key.token)
  const accountNumber =
    source.format === 1 && destination.format === 1 ? '0'.repeat(12) : getAccountNumber(pan)
  const formats = pinFormatCodes[source.format] + pinFormatCodes[destination.format]
  const pinFields = formatHex(pinBlock) + formats + accountNumber
  if (source.key.usage === 'bdk') return `G0${keys}${ksnDescriptor}${requirePinKsn(source)}${pinFields}`
  return `${source.key.isTerminalKey ? 'CA' : 'CC'}${keys}${maxPinLength}${pinFields}`
}

/** BU returns the six-digit KCV of `token`. */
export function buildKcvCommand(spec: KeySpec, token: string): string {
  requireToken(token)
  if (isKeyBlockToken(token)) {
    assertHeaderMatches({ usage: token.slice(6, 8), algorithm: token.slice(8, 9) }, spec)
  }
  const lengthFlag = { U: '1', T: '2' }[token.charAt(0)] ?? 'F'
  return `BUFF${lengthFlag}${token};${getKeyType(spec, token)};001`
}

/** A6 imports a key from under a zone master key. */
export function buildImportCommand(spec: KeySpec, source: Extract<KeySource, { kek: KeyHandle }>): string {
  const { kek } = source
  const prefix = `A6${getKeyType(spec, kek.token)}${requireToken(kek.token)}`
  if (source.type === 'tr31') {
    assertHeaderMatches(parseKeyBlock(source.keyBlock).header, spec)
    return `${prefix}R${source.keyBlock}${getLmkScheme(kek, spec.length ?? defaultKeyLength)}`
  }
  const key = parseEncryptedKey(source.encryptedKey)
  assertKeyLengthForUsage(spec, key.length)
  assertDistinctKeyParts(spec, key)
  const command = `${prefix}${getEcbScheme(key.length)}${formatHex(key)}${getLmkScheme(kek, key.length)}`
  if (!isKeyBlockToken(kek.token)) return command
  const { usage, modeOfUse, keyVersion, exportability } = buildKeyBlockHeader(spec, kek.algorithm)
  return `${command}#${usage}${modeOfUse}${keyVersion}${exportability}00`
}

/** A0 in mode 1 generates a key, and returns it under both the LMK and `kek`. */
export function buildGenerateCommand(spec: KeySpec, { kek, format }: KeyExportOptions): string {
  const { length = defaultKeyLength } = spec
  assertKeyLengthForUsage(spec, length)
  const { version, usage, modeOfUse, keyVersion, exportability } = buildKeyBlockHeader(spec, kek.algorithm)
  const fields = [
    'A01',
    getKeyType(spec, kek.token),
    getLmkScheme(kek, length),
    kek.isTerminalKey ? ';1' : ';0',
    requireToken(kek.token),
    format === 'tr31' ? 'R' : getEcbScheme(length),
  ]
  if (isKeyBlockToken(kek.token)) {
    // Exportability S permits export in any format; E permits only a key block.
    fields.push(`#${usage}T${length / 8}${modeOfUse}${keyVersion}${format === 'tr31' ? 'E' : 'S'}00`)
    if (format === 'tr31') fields.push(`&${exportability}!${version}`)
  } else if (format === 'tr31') {
    fields.push(`&${usage}${modeOfUse}${keyVersion}${exportability}00!${version}`)
  }
  return fields.join('')
}
