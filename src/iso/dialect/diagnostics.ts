import type { Field } from '../codec/field.ts'
import { decode } from '../codec/index.ts'
import { DecodeError } from '../errors.ts'
import { tpduSize } from '../transport/framing.ts'
import {
  getPrefixSize,
  type LengthPrefix,
  plainPrefixes,
  readFrameSize,
} from '../transport/length-formats.ts'
import { builtInDialects } from './built-ins.ts'
import { compileDialect } from './compile.ts'
import { findBitmapMismatch, findThirdBitmapFields } from './diagnose-bitmap.ts'
import { type Dialect, loadDefinition, loadDialect } from './dialect.ts'

const maxLeadingBytes = 64
const endOfText = 0x03

const anyVersionPattern = /^[0129][1-9][0-7][0-5]$/
const mtiPatterns = { 1987: /^[09][1-9][0-7][0-5]$/, 1993: /^[129][1-9][0-7][0-5]$/ }

const isStandard = (builtInName: string): boolean => builtInName.startsWith('iso')

/** The built-in dialects that read these bytes, taken from the MTI on. */
export function suggestDialects(bytes: Buffer): string[] {
  const names = [...builtInDialects.keys()].filter((name) => canDecode(loadDialect(name), bytes))
  // A host's dialect also decodes most standard messages, so it is suggested only if no standard one does.
  const standardNames = names.filter((name) => isStandard(name))
  return standardNames.length > 0 ? standardNames : names
}

/** Names the cause of `error`, and the settings that would decode `bytes`. It never quotes `bytes`. */
export function explainUndecodable(dialect: Dialect, bytes: Buffer, error: DecodeError): string {
  // A misread bitmap makes decoding fail at an unrelated field, so `error` is not the cause.
  const hasValidMti = error.field > 0 && startsWithMti(dialect.mti, bytes, anyVersionPattern)
  const bitmapCause = hasValidMti ? explainBitmap(dialect, bytes) : undefined
  if (bitmapCause) return bitmapCause
  if (dialect.unsupportedClasses.has(error.field)) return error.message
  return `${error.message}; ${findWorkingSettings(dialect, bytes) ?? suggestSettingsToCheck(dialect, error)}`
}

function explainBitmap(dialect: Dialect, bytes: Buffer): string | undefined {
  const mismatch = findBitmapMismatch(dialect, bytes)
  if (mismatch) {
    const { encoding } = mismatch
    const cause = `the bitmap is ${encoding === 'binary' ? 'binary' : 'hex text'}, which dialect ${dialect.name} does not expect`
    if (canDecode(mismatch.dialect, bytes, true)) {
      const file = builtInDialects.has(dialect.name)
        ? `a dialect file with \`extend: ${dialect.name}\` and`
        : 'the same dialect file with'
      return `${cause}; ${file} \`bitmap: ${encoding}\` would read it`
    }
    const workingSettings = findWorkingSettings(dialect, bytes)
    // Any corrupt hex bitmap also reads as binary, so that encoding alone is no evidence.
    if (encoding !== 'binary')
      return `${cause}; ${workingSettings ?? `set \`bitmap: ${encoding}\` in the dialect`}`
  }
  const thirdBitmapFields = findThirdBitmapFields(dialect, bytes)
  if (!thirdBitmapFields) return undefined
  return `bit 65 flags a third bitmap, but dialect ${dialect.name} has no field above 128; add ${thirdBitmapFields.join(', ')} to its fields`
}

function findWorkingSettings(configured: Dialect, bytes: Buffer): string | undefined {
  const candidates = [{ label: `dialect ${configured.name}`, dialect: configured }, ...getCandidates()]
  // The digits of a BASE24 header can pass for an MTI, so the search starts after it.
  const base24Header = /ISO\d{9}/.exec(bytes.toString('latin1', 0, 16))
  const firstOffset = base24Header ? base24Header.index + base24Header[0].length : 0
  for (const trailerLength of bytes.at(-1) === endOfText ? [0, 1] : [0]) {
    for (let mtiOffset = firstOffset; mtiOffset <= maxLeadingBytes; mtiOffset++) {
      const body = bytes.subarray(mtiOffset, bytes.length - trailerLength)
      const match = candidates.find(({ dialect }) => canDecode(dialect, body, dialect === configured))
      if (!match) continue
      const framingParts = [
        ...(mtiOffset > 0 ? [describePrefixBytes(bytes, mtiOffset)] : []),
        ...(trailerLength > 0 ? ['a trailer (`trailer: "03"`)'] : []),
      ]
      const condition = framingParts.length > 0 ? `, if the framing had ${framingParts.join(' and ')}` : ''
      return `${match.label} would read it${condition}`
    }
  }
  return undefined
}

type Candidate = { label: string; dialect: Dialect }

let cachedCandidates: Candidate[] | undefined

/** The standard built-ins, their most common variation (a bitmap in hex text), and then the host dialects. */
function getCandidates(): Candidate[] {
  if (cachedCandidates) return cachedCandidates
  const { standard = [], host = [] } = Object.groupBy(builtInDialects.keys(), (name) =>
    isStandard(name) ? 'standard' : 'host',
  )
  const createCandidate = (name: string): Candidate => ({
    label: `dialect ${name}`,
    dialect: loadDialect(name),
  })
  const hexCandidates = standard
    .filter((name) => !name.endsWith('bcd'))
    .map((name) => {
      const bitmap = name.endsWith('ebcdic') ? 'hex-ebcdic' : 'hex'
      return {
        label: `a dialect file with \`extend: ${name}\` and \`bitmap: ${bitmap}\``,
        dialect: compileDialect({ ...loadDefinition(name), bitmap }),
      }
    })
  cachedCandidates = [...standard.map(createCandidate), ...hexCandidates, ...host.map(createCandidate)]
  return cachedCandidates
}

function canDecode(dialect: Dialect, bytes: Buffer, allowsAnyVersion = false): boolean {
  if (!startsWithMti(dialect.mti, bytes, allowsAnyVersion ? anyVersionPattern : mtiPatterns[dialect.edition]))
    return false
  try {
    return Object.keys(decode(dialect, bytes).fields).length > 0
  } catch (error) {
    if (error instanceof DecodeError) return false
    throw error
  }
}

/** Rejects most candidates without throwing, which bounds the cost of invalid input. */
function startsWithMti({ characterTable }: Field, bytes: Buffer, pattern: RegExp): boolean {
  let mti = ''
  for (let index = 0; index < 4; index++) {
    const byte = bytes[characterTable.packed ? index >> 1 : index] ?? 0xff
    const unit = characterTable.packed ? (index % 2 === 0 ? byte >> 4 : byte & 0xf) : byte
    const code = characterTable.fromWire[unit] as number
    if (code < 0) return false
    mti += String.fromCharCode(code)
  }
  return pattern.test(mti)
}

/** Names the `mtiOffset` bytes before the MTI by the framing settings that would account for them. */
function describePrefixBytes(bytes: Buffer, mtiOffset: number): string {
  const parts = []
  let rest = bytes.subarray(0, mtiOffset)
  const prefix = findLengthPrefix(bytes, mtiOffset)
  if (prefix) {
    parts.push(
      `a length (\`length: ${prefix.length}\`${prefix.includesLength ? ', `includesLength: true`' : ''})`,
    )
    rest = rest.subarray(getPrefixSize(prefix))
  }
  if (rest.length >= tpduSize && (rest[0] === 0x60 || rest[0] === 0x68)) {
    parts.push('a TPDU (`tpdu`)')
    rest = rest.subarray(tpduSize)
  }
  if (rest.length > 0) parts.push(`a ${rest.length}-byte header (\`header\`)`)
  return parts.join(' and ')
}

/** The length prefix that ends by `mtiOffset`, and makes `bytes` one whole frame. */
function findLengthPrefix(bytes: Buffer, mtiOffset: number): LengthPrefix | undefined {
  return plainPrefixes.find(
    (prefix) => getPrefixSize(prefix) <= mtiOffset && readFrameSize(prefix, bytes, 0) === bytes.length,
  )
}

function suggestSettingsToCheck({ name }: Dialect, { field }: DecodeError): string {
  const settings = ['`mti` in the dialect, and `header` and `tpdu` in the framing', '`bitmap` in the dialect']
  const likelyCauses = settings[field] ?? `field ${field}, and those before it, in dialect ${name}`
  return `no built-in dialect reads it, so check ${likelyCauses}`
}
