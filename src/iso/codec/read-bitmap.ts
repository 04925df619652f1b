import type { Dialect } from '../dialect/dialect.ts'
import { countValueBytes, type Field } from './field.ts'
import { assertAvailable } from './read-length.ts'
import { translateUnit } from './read-value.ts'

const bitmapWords = new Int32Array(6)

/** The last bitmap read, without its extension bits. All calls share it, as they share the scratch buffer. */
export const getBitmapWords = (): Int32Array => bitmapWords

/** Fills `bitmapWords` from the bytes at `offset`, and returns the word count. Throws DecodeError. */
export function readBitmap(dialect: Dialect, bytes: Buffer, offset: number): number {
  const { bitmap, secondaryBitmap, maxFieldNumber } = dialect
  const wordSize = countValueBytes(bitmap, 8)
  let wordCount = secondaryBitmap === 'unflagged' ? 4 : 2
  for (let index = 0; index < wordCount; index++) {
    const word = readWord(bitmap, bytes, offset + index * wordSize, wordSize)
    const isExtended = word < 0 && (index === 0 || (index === 2 && maxFieldNumber > 128))
    if (isExtended) wordCount = index + 4
    bitmapWords[index] = isExtended ? word & 0x7fff_ffff : word
  }
  return wordCount
}

function readWord(bitmap: Field, bytes: Buffer, start: number, size: number): number {
  assertAvailable(bitmap, bytes, start, size)
  if (bitmap.characterTable.packed) return bytes.readInt32BE(start)
  let word = 0
  for (let offset = start; offset < start + size; offset++) {
    const code = translateUnit(bitmap, bytes[offset] as number, offset)
    word = (word << 4) | (code <= 0x39 ? code - 0x30 : code - 0x37)
  }
  return word
}

/** The highest field number in the first `wordCount` of `bitmapWords`, or 1 if there is none. */
export function findLastFieldNumber(wordCount: number): number {
  for (let index = wordCount - 1; index >= 0; index--) {
    const word = bitmapWords[index] as number
    if (word !== 0) return index * 32 + Math.clz32(word & -word) + 1
  }
  return 1
}

/** The field numbers in the first `wordCount` of `bitmapWords`, in ascending order. */
export function listFieldNumbers(wordCount: number): number[] {
  const numbers: number[] = []
  for (let index = 0; index < wordCount * 32; index++) {
    if ((bitmapWords[index >> 5] as number) << (index & 31) < 0) numbers.push(index + 1)
  }
  return numbers
}
