import { EncodeError } from '../errors.ts'
import { bulkCopyThreshold, type Field, isSignedAmount } from './field.ts'
import { getScratch, translateScratch } from './scratch.ts'

const scratch = getScratch()
const nonLatin1Pattern = /[^\0-\xff]/

/** Writes `value` and its length prefix to the scratch buffer at `start`, and returns the end. Throws EncodeError. */
export function writeField(field: Field, value: string, start: number): number {
  if (typeof value !== 'string') throw new EncodeError(field.number, 'must be a string')
  // One comparison validates the length and selects the format of most fields.
  return value.length === field.shortTextLength
    ? writeCharacters(field, value, start)
    : writeAnyValue(field, value, start)
}

function writeAnyValue(field: Field, value: string, start: number): number {
  const { length } = value
  if (field.prefix > 0) writePrefix(field, length, start)
  else if (length !== field.characters) throw createLengthError(field, length)
  const offset = start + field.prefixBytes
  if (field.type === 'x+n') return writeAmount(field, value, offset)
  return field.characterTable.packed ? writePacked(field, value, offset) : writeText(field, value, offset)
}

function createLengthError(field: Field, length: number): EncodeError {
  const limit = `${field.prefix === 0 ? 'exactly' : 'at most'} ${field.characters}`
  const unit = field.type === 'b' ? 'hex digits' : 'characters'
  return new EncodeError(field.number, `takes ${limit} ${unit}, not ${length}`)
}

function checkOddLength(field: Field, length: number): void {
  if (field.type === 'b') throw new EncodeError(field.number, 'has half a byte of hex')
  if (field.charactersPerCount === 1 || field.filler === 0xf || length === field.characters) return
  throw new EncodeError(field.number, 'has an odd length, and its filler would read as a 0; set bcdFiller: F')
}

function writePrefix(field: Field, length: number, start: number): void {
  if (length > field.characters) throw createLengthError(field, length)
  if (length % 2 === 1) checkOddLength(field, length)
  const { prefixTable, prefixBytes } = field
  let rest = field.charactersPerCount === 1 ? length : (length + 1) >> 1
  for (let offset = start + prefixBytes - 1; offset >= start; offset--) {
    if (prefixTable === undefined) {
      scratch[offset] = rest & 0xff
      rest >>= 8
    } else if (prefixTable.packed) {
      scratch[offset] = ((((rest / 10) | 0) % 10) << 4) | (rest % 10)
      rest = (rest / 100) | 0
    } else {
      scratch[offset] = prefixTable.toWire[0x30 + (rest % 10)] as number
      rest = (rest / 10) | 0
    }
  }
}

function writeAmount(field: Field, value: string, start: number): number {
  if (!isSignedAmount(value)) throw new EncodeError(field.number, 'must be C or D and then digits')
  if (!field.characterTable.packed) return writeText(field, value, start)
  if (!field.signTable) return writePacked(field, value, start)
  scratch[start] = field.signTable.toWire[value.charCodeAt(0)] as number
  return writePacked(field, value.slice(1), start + 1)
}

function writeText(field: Field, value: string, start: number): number {
  const { allowsEveryByte, pairTables } = field.characterTable
  if (value.length <= bulkCopyThreshold || !allowsEveryByte || nonLatin1Pattern.test(value))
    return writeCharacters(field, value, start)
  const end = start + scratch.write(value, start, 'latin1')
  if (pairTables) translateScratch(pairTables.toWire, start, end)
  return end
}

function writeCharacters(field: Field, value: string, start: number): number {
  const { toWire } = field.characterTable
  const { length } = value
  for (let index = 0; index < length; index++) {
    const unit = toWire[value.charCodeAt(index)] ?? -1
    if (unit < 0) throw createCharacterError(field, index)
    scratch[start + index] = unit
  }
  return start + length
}

function writePacked(field: Field, value: string, start: number): number {
  const { toWire } = field.characterTable
  const { length } = value
  let offset = start
  let index = 0
  if (length % 2 === 1 && field.padLeft)
    scratch[offset++] = (field.filler << 4) | translateCharacter(field, toWire, value, index++)
  for (; index + 1 < length; index += 2) {
    scratch[offset++] =
      (translateCharacter(field, toWire, value, index) << 4) |
      translateCharacter(field, toWire, value, index + 1)
  }
  if (index < length)
    scratch[offset++] = (translateCharacter(field, toWire, value, index) << 4) | field.filler
  return offset
}

function translateCharacter(field: Field, toWire: Int16Array, value: string, index: number): number {
  const unit = toWire[value.charCodeAt(index)] ?? -1
  if (unit < 0) throw createCharacterError(field, index)
  return unit
}

function createCharacterError(field: Field, index: number): EncodeError {
  return new EncodeError(
    field.number,
    `has a character that is not ${field.characterTable.expected}, at position ${index + 1}`,
  )
}
