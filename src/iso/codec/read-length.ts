import { DecodeError } from '../errors.ts'
import type { Field } from './field.ts'

export const formatByteCount = (count: number): string => `${count} ${count === 1 ? 'byte' : 'bytes'}`

/** Throws DecodeError unless `bytes` has `count` bytes at `offset`. */
export function assertAvailable(field: Field, bytes: Buffer, offset: number, count: number): void {
  if (offset + count > bytes.length) throw createTruncationError(field, bytes, offset)
}

export const createTruncationError = (field: Field, bytes: Buffer, offset: number): DecodeError =>
  new DecodeError(
    field.number,
    offset,
    `is truncated: the message has ${formatByteCount(bytes.length - offset)} left`,
  )

/** The character count of the value at `offset`: its fixed length, or that of its prefix. Throws DecodeError. */
export function readLength(
  field: Field,
  bytes: Buffer,
  offset: number,
  maxCharacters = field.characters,
): number {
  return field.prefix === 0 ? field.characters : readVariableLength(field, bytes, offset, maxCharacters)
}

function readVariableLength(field: Field, bytes: Buffer, offset: number, maxCharacters: number): number {
  const count = readPrefix(field, bytes, offset)
  let characters = count * field.charactersPerCount
  const isPackedText = field.charactersPerCount === 2 && field.type !== 'b'
  if (isPackedText && count > 0) {
    // When the prefix counts bytes, only the filler or the field's maximum indicates an odd length.
    const byte = bytes[offset + field.prefixBytes + (field.padLeft ? 0 : count - 1)] ?? 0
    if (getFillerNibble(field, byte) === 0xf || characters === maxCharacters + 1) characters--
  }
  if (characters > maxCharacters)
    throw new DecodeError(field.number, offset, `has a length above its maximum of ${field.length}`)
  if (characters % 2 === 1 && field.type === 'b')
    throw new DecodeError(field.number, offset, 'has half a byte of hex')
  return characters
}

export const getFillerNibble = (field: Field, byte: number): number =>
  field.padLeft ? byte >> 4 : byte & 0xf

function readPrefix(field: Field, bytes: Buffer, start: number): number {
  const { prefixBytes, prefixTable } = field
  assertAvailable(field, bytes, start, prefixBytes)
  let count = 0
  for (let offset = start; offset < start + prefixBytes; offset++) {
    const byte = bytes[offset] as number
    if (prefixTable === undefined) count = count * 256 + byte
    else if (!prefixTable.packed) count = count * 10 + readDigit(field, byte, offset)
    else count = count * 100 + readDigit(field, byte >> 4, offset) * 10 + readDigit(field, byte & 0xf, offset)
  }
  return count
}

function readDigit(field: Field, unit: number, offset: number): number {
  const code = field.prefixTable?.fromWire[unit] as number
  if (code < 0) throw new DecodeError(field.number, offset, 'has a length prefix that is not digits')
  return code - 0x30
}
