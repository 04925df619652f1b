import { createRequire } from 'node:module'

/** Lookup tables that validate and translate in one step. A disallowed character maps to -1. */
export interface CharacterTable {
  /** From a Latin-1 character code to its byte, or to its nibble when packed. */
  toWire: Int16Array
  fromWire: Int16Array
  /** Two characters share a byte. */
  packed: boolean
  /** Every byte and every Latin-1 character is allowed, so a long value can be copied in bulk. */
  allowsEveryByte: boolean
  /** For a bulk copy in EBCDIC: `toWire` and `fromWire`, for two bytes per lookup. */
  pairTables: { toWire: Uint16Array; fromWire: Uint16Array } | undefined
  /** Completes "a character that is not …". */
  expected: string
}

export type Charset = 'ascii' | 'ebcdic' | 'ebcdic1047'

// Hosts pad `an` fields with spaces and put punctuation in them, and use control characters as
// separators in `ans` ones. Some sign an amount with 0, + or - where the standard has C or D.
const allowedCharacters = {
  n: { pattern: /\d/, expected: 'a digit' },
  an: { pattern: /[ -~]/, expected: 'printable ASCII' },
  ans: { pattern: /./s, expected: 'Latin-1' },
  z: { pattern: /[\d:;<=>?A-F ]/i, expected: 'track 2 data' },
  'x+n': { pattern: /[\dCD+-]/i, expected: 'a digit or a sign' },
  b: { pattern: /[\dA-F]/i, expected: 'a hex digit' },
}

export type FieldType = keyof typeof allowedCharacters

/** Substitutions applied when encoding: `{ D: '=' }` sends every D as an equals sign. */
export type Substitutions = Record<string, string>

export const hexDigits = '0123456789ABCDEF'

const characterTables = new Map<string, CharacterTable>()

export function getCharacterTable(
  type: FieldType,
  form: Charset | 'packed',
  substitutions: Substitutions = {},
): CharacterTable {
  const key = JSON.stringify([type, form, substitutions])
  return characterTables.getOrInsertComputed(key, () => buildCharacterTable(type, form, substitutions))
}

function buildCharacterTable(
  type: FieldType,
  form: Charset | 'packed',
  substitutions: Substitutions,
): CharacterTable {
  const { pattern, expected } = allowedCharacters[type]
  const packed = form === 'packed'
  const characters = packed ? hexDigits : loadCodePage(form)
  const toWire = new Int16Array(256).fill(-1)
  const fromWire = new Int16Array(256).fill(-1)
  for (const [unit, character] of [...characters].entries()) {
    if (!pattern.test(character)) continue
    toWire[character.charCodeAt(0)] = unit
    if (packed) toWire[character.toLowerCase().charCodeAt(0)] = unit
    fromWire[unit] = (type === 'b' ? character.toUpperCase() : character).charCodeAt(0)
  }
  for (const [from, to] of Object.entries(substitutions)) toWire[from.charCodeAt(0)] = characters.indexOf(to)
  const allowsEveryByte = !fromWire.includes(-1)
  const pairTables =
    allowsEveryByte && form !== 'ascii'
      ? { toWire: buildPairTable(toWire), fromWire: buildPairTable(fromWire) }
      : undefined
  return { toWire, fromWire, packed, allowsEveryByte, pairTables, expected }
}

const buildPairTable = (table: Int16Array): Uint16Array =>
  new Uint16Array(0x1_0000).map(
    (_, pair) => ((table[pair >> 8] as number) << 8) | (table[pair & 0xff] as number),
  )

/** The character of each of the 256 bytes. Both EBCDIC pages hold exactly Latin-1, in another order. */
function loadCodePage(charset: Charset): string {
  if (charset === 'ascii') return String.fromCharCode(...Array(256).keys())
  const pages = createRequire(import.meta.url)('codepage/dist/sbcs.full.js')
  return pages[charset === 'ebcdic' ? 37 : 1047].dec.join('')
}
