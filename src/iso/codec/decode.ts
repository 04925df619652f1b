import type { Dialect } from '../dialect/dialect.ts'
import { DecodeError } from '../errors.ts'
import { createFields, type Fields, type Message } from '../message.ts'
import { decodeField } from './decode-field.ts'
import { countValueBytes, type Field, formatUndefinedField } from './field.ts'
import { findLastFieldNumber, getBitmapWords, readBitmap } from './read-bitmap.ts'
import { createTruncationError, formatByteCount, readLength } from './read-length.ts'
import { createCharacterError, decodeText, translateValue } from './read-value.ts'
import { scanMessage } from './scan-message.ts'
import { clearScratch, takeScratchText } from './scratch.ts'

// Creating a string from bytes costs five times as much as slicing one. So the whole message becomes one string in
// the dialect's code page, and its text values are slices. The other values are translated consecutively into
// the scratch buffer, which becomes a second string. A slice retains that string, card data included: a value that outlives
// its message must be copied.
const bitmapWords = getBitmapWords()
const translatedNumbers = new Uint8Array(192)
const translatedOffsets = new Int32Array(193)

/** Decodes one message, starting at the MTI. Truncated, malformed or trailing bytes throw a DecodeError. */
export function decode(dialect: Dialect, bytes: Buffer): Message {
  try {
    return readMessage(dialect, bytes)
  } catch (error) {
    // A packed byte translates to two characters.
    clearScratch(2 * bytes.length)
    if (!(error instanceof DecodeError) || error.field === 0) throw error
    throw new DecodeError(error.field, error.offset, error.problem, scanMessage(dialect, bytes).message)
  }
}

function readMessage(dialect: Dialect, bytes: Buffer): Message {
  const text = decodeText(dialect.codePage, bytes)
  const mti = readMti(dialect, bytes, text)
  const bitmapOffset = countValueBytes(dialect.mti, 4)
  const wordCount = readBitmap(dialect, bytes, bitmapOffset)
  const start = bitmapOffset + countValueBytes(dialect.bitmap, wordCount * 8)
  return { mti, fields: readFields(dialect, bytes, text, start, wordCount) }
}

/** Reads the fields that the first `wordCount` of `bitmapWords` flag. They must end the message. */
function readFields(
  dialect: Dialect,
  bytes: Buffer,
  text: string,
  firstOffset: number,
  wordCount: number,
): Fields {
  const { codePage } = dialect
  const lastNumber = findLastFieldNumber(wordCount)
  const fields: Fields = lastNumber > 1 ? createFields(lastNumber) : {}
  let offset = firstOffset
  let translatedCount = 0
  for (let word = 0; word < wordCount; word++) {
    for (let bits = bitmapWords[word] as number; bits !== 0;) {
      const bit = Math.clz32(bits)
      bits &= ~(1 << (31 - bit))
      const number = word * 32 + bit + 1
      const field = dialect.fields[number]
      if (field === undefined) throw createUndefinedFieldError(dialect, number, offset)
      const characters = field.prefix === 0 ? field.characters : readLength(field, bytes, offset)
      const start = offset + field.prefixBytes
      if (field.codePage === codePage) {
        offset = start + characters
        validateText(field, bytes, start, offset)
        fields[number] = text.slice(start, offset)
      } else {
        const target = translatedOffsets[translatedCount] as number
        offset = start + translateValue(field, bytes, start, characters, target)
        translatedNumbers[translatedCount] = number
        translatedOffsets[++translatedCount] = target + characters
      }
    }
  }
  if (offset < bytes.length) throw createTrailingBytesError(lastNumber, bytes, offset)
  if (translatedCount > 0) addTranslatedValues(fields, translatedCount)
  return fields
}

function readMti({ mti, codePage }: Dialect, bytes: Buffer, text: string): string {
  if (mti.codePage !== codePage) return decodeField(mti, bytes, 0).value
  validateText(mti, bytes, 0, 4)
  return text.slice(0, 4)
}

/** Throws DecodeError unless `bytes` has a character of `field` at each offset from `start` to `end`. */
function validateText(field: Field, bytes: Buffer, start: number, end: number): void {
  const { fromWire, allowsEveryByte } = field.characterTable
  if (end > bytes.length) throw createTruncationError(field, bytes, start)
  if (allowsEveryByte) return
  for (let offset = start; offset < end; offset++) {
    if ((fromWire[bytes[offset] as number] as number) < 0) throw createCharacterError(field, offset)
  }
}

function addTranslatedValues(fields: Fields, count: number): void {
  const text = takeScratchText(translatedOffsets[count] as number)
  for (let index = 0; index < count; index++) {
    fields[translatedNumbers[index] as number] = text.slice(
      translatedOffsets[index],
      translatedOffsets[index + 1],
    )
  }
}

function createUndefinedFieldError(dialect: Dialect, number: number, offset: number): DecodeError {
  const problem = formatUndefinedField(dialect, number).replace(/^is /, '')
  return new DecodeError(number, offset, `is in the bitmap but ${problem}`)
}

function createTrailingBytesError(lastNumber: number, bytes: Buffer, offset: number): DecodeError {
  const trailing = formatByteCount(bytes.length - offset)
  return new DecodeError(lastNumber, offset, `should end the message, but has ${trailing} after it`)
}
