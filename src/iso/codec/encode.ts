import type { Dialect } from '../dialect/dialect.ts'
import { EncodeError } from '../errors.ts'
import type { Fields, Message } from '../message.ts'
import { hexDigits } from './character-table.ts'
import { countValueBytes, type Field, formatUndefinedField } from './field.ts'
import { clearScratch, getScratch } from './scratch.ts'
import { writeField } from './write-field.ts'

const scratch = getScratch()
const scratchView = new DataView(scratch.buffer)
const bitmapWords = new Int32Array(6)
const fieldNumbers = new Uint8Array(192)

/**
 * The message's bytes from the MTI on, after `headroom` bytes left unset for a frame's length and header.
 * A value that does not fit its field throws an EncodeError; it is never padded or truncated.
 */
export function encode(dialect: Dialect, { mti, fields }: Message, headroom = 0): Buffer {
  const fieldCount = collectFieldNumbers(fields, dialect.maxFieldNumber)
  try {
    const start = writeBitmap(dialect, fieldCount, writeField(dialect.mti, mti, 0))
    return takeScratchBytes(writeFields(dialect, fields, fieldCount, start), headroom)
  } catch (error) {
    clearScratch(dialect.maxMessageBytes)
    throw error
  }
}

/** The bytes of one value, including its length prefix. */
export function encodeField(field: Field, value: string): Buffer {
  try {
    return takeScratchBytes(writeField(field, value, 0), 0)
  } catch (error) {
    clearScratch(field.prefixBytes + field.characters)
    throw error
  }
}

/** Returns a copy of the scratch buffer up to `end`, and clears it. */
function takeScratchBytes(end: number, headroom: number): Buffer {
  const bytes = Buffer.allocUnsafe(headroom + end)
  scratch.copy(bytes, headroom, 0, end)
  clearScratch(end)
  return bytes
}

/** Fills `fieldNumbers` in ascending order, and returns their count. */
function collectFieldNumbers(fields: Fields, maxFieldNumber: number): number {
  // Probing field numbers is faster than Object.keys, which allocates a string per key.
  const keyCount = Object.values(fields).length
  let fieldCount = 0
  for (let number = 2; fieldCount < keyCount && number <= maxFieldNumber; number++) {
    if (fields[number] !== undefined) fieldNumbers[fieldCount++] = number
  }
  if (fieldCount === keyCount || fieldCount === countDefinedValues(fields)) return fieldCount
  // The error omits the invalid key, which could be a PAN.
  throw new EncodeError(`every key of fields must be a number from 2 to ${maxFieldNumber}`)
}

const countDefinedValues = (fields: Fields): number =>
  Object.values(fields).filter((value) => value !== undefined).length

/** Writes the first `fieldCount` of `fieldNumbers` at `start`, and returns the end. */
function writeFields(dialect: Dialect, fields: Fields, fieldCount: number, start: number): number {
  let end = start
  for (let index = 0; index < fieldCount; index++) {
    const number = fieldNumbers[index] as number
    const field = dialect.fields[number]
    if (field === undefined) throw new EncodeError(number, formatUndefinedField(dialect, number))
    end = writeField(field, fields[number] as string, end)
  }
  return end
}

/** Writes the bitmap of the first `fieldCount` of `fieldNumbers` at `start`, and returns the end. */
function writeBitmap({ bitmap, secondaryBitmap }: Dialect, fieldCount: number, start: number): number {
  const lastNumber = fieldCount > 0 ? (fieldNumbers[fieldCount - 1] as number) : 0
  const hasSecondary = lastNumber > 64 || secondaryBitmap !== 'when-needed'
  const wordCount = lastNumber > 128 ? 6 : hasSecondary ? 4 : 2
  for (let index = 0; index < wordCount; index++) bitmapWords[index] = 0
  for (let index = 0; index < fieldCount; index++) setBit(fieldNumbers[index] as number)
  if (hasSecondary && secondaryBitmap !== 'unflagged') setBit(1)
  if (lastNumber > 128) setBit(65)
  const { packed, toWire } = bitmap.characterTable
  for (let index = 0; index < wordCount; index++) {
    const word = bitmapWords[index] as number
    if (packed) scratchView.setInt32(start + index * 4, word)
    else {
      for (let digit = 0; digit < 8; digit++) {
        const code = hexDigits.charCodeAt((word >>> (28 - digit * 4)) & 0xf)
        scratch[start + index * 8 + digit] = toWire[code] as number
      }
    }
  }
  return start + countValueBytes(bitmap, wordCount * 8)
}

function setBit(number: number): void {
  const index = (number - 1) >> 5
  bitmapWords[index] = (bitmapWords[index] as number) | (1 << (-number & 31))
}
