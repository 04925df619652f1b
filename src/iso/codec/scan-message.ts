// Reads a message field by field, where `decode` gives too little: for an invalid message, or for wire bytes.
import type { Dialect } from '../dialect/dialect.ts'
import { DecodeError } from '../errors.ts'
import type { Message } from '../message.ts'
import { decodeField } from './decode-field.ts'
import { countValueBytes, type Field } from './field.ts'
import { listFieldNumbers, readBitmap } from './read-bitmap.ts'
import { readLength } from './read-length.ts'

export interface ScannedMessage {
  /** The MTI and the valid fields. */
  message: Message
  /** The fields in the bitmap, in ascending order. Empty if the bitmap is invalid. */
  numbers: number[]
  /** The invalid fields that the scan skipped. */
  skippedNumbers: number[]
  /** The field that ended the scan, or the last field if bytes follow it. */
  failedNumber: number | undefined
}

/**
 * Reads up to the first invalid field. A field in `skippableNumbers` does not end the scan if its length is known
 * and within the message. Throws DecodeError if the MTI is invalid.
 */
export function scanMessage(
  dialect: Dialect,
  bytes: Buffer,
  skippableNumbers?: ReadonlySet<number>,
): ScannedMessage {
  const { value: mti, endOffset: bitmapOffset } = decodeField(dialect.mti, bytes, 0)
  const wordCount = tryDecoding(() => readBitmap(dialect, bytes, bitmapOffset)) ?? 0
  const numbers = listFieldNumbers(wordCount)
  const message: Message = { mti, fields: {} }
  const skippedNumbers: number[] = []
  let offset = bitmapOffset + countValueBytes(dialect.bitmap, wordCount * 8)
  for (const number of numbers) {
    const field = dialect.fields[number]
    const decoded = field && tryDecoding(() => decodeField(field, bytes, offset))
    const endOffset =
      decoded?.endOffset ?? (field && skippableNumbers?.has(number) && findFieldEnd(field, bytes, offset))
    if (!endOffset) return { message, numbers, skippedNumbers, failedNumber: number }
    if (decoded) message.fields[number] = decoded.value
    else skippedNumbers.push(number)
    offset = endOffset
  }
  return {
    message,
    numbers,
    skippedNumbers,
    failedNumber: offset < bytes.length ? numbers.at(-1) : undefined,
  }
}

/** The bytes of the MTI (number 0) and of each field, with its length prefix. Ends at a field of unknown length. */
export function splitFields(dialect: Dialect, bytes: Buffer): Map<number, Buffer> {
  const bitmapOffset = countValueBytes(dialect.mti, 4)
  const wordCount = readBitmap(dialect, bytes, bitmapOffset)
  const bytesByNumber = new Map([[0, bytes.subarray(0, bitmapOffset)]])
  let offset = bitmapOffset + countValueBytes(dialect.bitmap, wordCount * 8)
  for (const number of listFieldNumbers(wordCount)) {
    const field = dialect.fields[number]
    const endOffset = field && findFieldEnd(field, bytes, offset)
    if (endOffset === undefined) break
    bytesByNumber.set(number, bytes.subarray(offset, endOffset))
    offset = endOffset
  }
  return bytesByNumber
}

/** Ignores the content and the maximum length of `field`. */
function findFieldEnd(field: Field, bytes: Buffer, offset: number): number | undefined {
  const characters = tryDecoding(() => readLength(field, bytes, offset, Infinity))
  if (characters === undefined) return undefined
  const endOffset = offset + field.prefixBytes + countValueBytes(field, characters)
  return endOffset <= bytes.length ? endOffset : undefined
}

/** Undefined if `read` throws a DecodeError. */
function tryDecoding<Result>(read: () => Result): Result | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof DecodeError) return undefined
    throw error
  }
}
