import { formatUnsupportedClass } from '../errors.ts'
import {
  type CharacterTable,
  type Charset,
  type FieldType,
  getCharacterTable,
  type Substitutions,
} from './character-table.ts'

/** One row of a dialect, with every default filled in. docs/dialects.md explains each key. */
export interface FieldSpec {
  name: string
  type: FieldType
  length: number
  prefix: number
  encoding: Charset | 'bcd' | 'binary' | 'hex' | 'hex-ebcdic'
  prefixEncoding: Charset | 'bcd' | 'binary'
  prefixCounts?: 'digits' | 'bytes' | 'characters'
  bcdPad?: 'left' | 'right'
  bcdFiller?: '0' | 'F'
  signEncoding?: 'ascii' | 'ebcdic' | 'nibble'
  separator?: '=' | 'D'
}

/** A field and its layout. Any value is a run of characters that take a byte or a nibble each. */
export interface Field extends Pick<FieldSpec, 'name' | 'type' | 'length' | 'prefix'> {
  number: number
  characterTable: CharacterTable
  /** Set if the value is plain text in this code page, which needs no conversion and is validated byte by byte. */
  codePage: CharacterTable | undefined
  /** Characters in the value, exactly or at most: a sign is one, and a byte of a `b` field is two. */
  characters: number
  /** `characters` if the value is fixed-length text that is too short for a bulk copy, as most are; otherwise -1. */
  shortTextLength: number
  padLeft: boolean
  /** True if the dialect sets `bcdPad`, and false if `padLeft` is only the default. */
  hasExplicitPad: boolean
  filler: number
  /** Set when the sign of a packed amount takes a byte of its own. */
  signTable: CharacterTable | undefined
  prefixBytes: number
  /** Unset when the prefix is a binary number. */
  prefixTable: CharacterTable | undefined
  /** Characters per unit of the length prefix. */
  charactersPerCount: 1 | 2
}

export type HexCase = 'upper' | 'lower'

export function compileField(number: number, spec: FieldSpec, hexCase: HexCase = 'upper'): Field {
  const { name, type, length, prefix, encoding, prefixEncoding, signEncoding = 'ascii' } = spec
  const hasSignByte = type === 'x+n' && encoding === 'bcd' && signEncoding !== 'nibble'
  const prefixTable =
    prefixEncoding === 'binary' ? undefined : getCharacterTable('n', getWireForm(prefixEncoding))
  const wireForm = getWireForm(encoding)
  const isPlainText = wireForm !== 'packed' && type !== 'b' && type !== 'x+n'
  return {
    number,
    name,
    type,
    length,
    prefix,
    characterTable: getCharacterTable(hasSignByte ? 'n' : type, wireForm, getSubstitutions(spec, hexCase)),
    codePage: isPlainText ? getCharacterTable('ans', wireForm) : undefined,
    characters: type === 'b' ? length * 2 : type === 'x+n' ? length + 1 : length,
    shortTextLength: isPlainText && prefix === 0 && length <= bulkCopyThreshold ? length : -1,
    padLeft: (spec.bcdPad ?? (prefix === 0 ? 'left' : 'right')) === 'left',
    hasExplicitPad: spec.bcdPad !== undefined,
    filler: (spec.bcdFiller ?? (prefix === 0 ? '0' : 'F')) === 'F' ? 0xf : 0,
    signTable: hasSignByte ? getCharacterTable(type, signEncoding) : undefined,
    prefixBytes: prefixTable?.packed === false ? prefix : Math.ceil(prefix / 2),
    prefixTable,
    charactersPerCount: countsCharacterPairs(spec) ? 2 : 1,
  }
}

/** The encoded size of a value with `characters` characters, excluding its prefix. */
export function countValueBytes(field: Field, characters: number): number {
  if (!field.characterTable.packed) return characters
  return field.signTable ? 1 + (characters >> 1) : (characters + 1) >> 1
}

export const isSignedAmount = (value: string): boolean => /^[CD0+-]\d*$/i.test(value)

/** Above this many characters, a native copy is faster than a loop. */
export const bulkCopyThreshold = 32

export const maxFieldLength = 999_999

/** The limit on the sum of a dialect's field lengths. A byte of a `b` field counts as two characters. */
export const maxMessageCharacters = 16_000_000

/** At least the size of the MTI, the bitmaps and every length prefix of a message. */
export const maxOverheadBytes = 2048

/** Completes the error message "field `number` …" for a field that `dialect` cannot encode or decode. */
export function formatUndefinedField(
  dialect: { name: string; unsupportedClasses: ReadonlyMap<number, string> },
  number: number,
): string {
  const className = dialect.unsupportedClasses.get(number)
  return className ? formatUnsupportedClass(className) : `is not in dialect ${dialect.name}`
}

function countsCharacterPairs({ type, encoding, prefixCounts }: FieldSpec): boolean {
  if (type === 'b') return prefixCounts !== 'characters'
  return encoding === 'bcd' && prefixCounts === 'bytes'
}

function getWireForm(encoding: FieldSpec['encoding']): Charset | 'packed' {
  if (encoding === 'bcd' || encoding === 'binary') return 'packed'
  if (encoding === 'hex') return 'ascii'
  return encoding === 'hex-ebcdic' ? 'ebcdic' : encoding
}

function getSubstitutions({ type, encoding, separator }: FieldSpec, hexCase: HexCase): Substitutions {
  if (type === 'z') {
    // The 4-bit codes of the magnetic stripe character set.
    if (encoding === 'bcd') return { ';': 'B', '=': 'D', '?': 'F' }
    if (separator) return { '=': separator, D: separator, d: separator }
  }
  if (type !== 'b' || encoding === 'binary') return {}
  const letters = [...'ABCDEF'].map((upper) => [upper.toLowerCase(), upper])
  return Object.fromEntries(hexCase === 'upper' ? letters : letters.map((pair) => pair.toReversed()))
}
