import { decodeField } from '../codec/decode-field.ts'
import { compileField, countValueBytes, type Field } from '../codec/field.ts'
import { DecodeError } from '../errors.ts'
import type { Dialect } from './dialect.ts'

const bitmapEncodings = ['hex', 'hex-ebcdic', 'binary'] as const
type BitmapEncoding = (typeof bitmapEncodings)[number]

const maxThirdBitmapFieldCount = 12

const compileBitmap = (encoding: BitmapEncoding): Field =>
  compileField(1, { name: 'Bitmap', type: 'b', length: 8, prefix: 0, prefixEncoding: 'ascii', encoding })

/** The most likely encoding of the bitmap of `bytes`: 16 consecutive hex digits are implausible as binary data. */
function detectBitmapEncoding(dialect: Dialect, bytes: Buffer): BitmapEncoding | undefined {
  return bitmapEncodings.find(
    (encoding) => readBitmapHex(dialect, compileBitmap(encoding), bytes, 0) !== undefined,
  )
}

/** The hex of the bitmap at `index`; undefined if it is truncated or invalid. */
function readBitmapHex(dialect: Dialect, bitmap: Field, bytes: Buffer, index: number): string | undefined {
  try {
    return decodeField(bitmap, bytes, countValueBytes(dialect.mti, 4) + index * countValueBytes(bitmap, 16))
      .value
  } catch (error) {
    if (error instanceof DecodeError) return undefined
    throw error
  }
}

/** `dialect` with the bitmap encoding that `bytes` appears to use; undefined if it already has that encoding. */
export function findBitmapMismatch(
  dialect: Dialect,
  bytes: Buffer,
): { encoding: BitmapEncoding; dialect: Dialect } | undefined {
  const encoding = detectBitmapEncoding(dialect, bytes)
  if (encoding === undefined) return undefined
  const bitmap = compileBitmap(encoding)
  const readsHexText =
    !dialect.bitmap.characterTable.packed && readBitmapHex(dialect, dialect.bitmap, bytes, 0) !== undefined
  const isMatch = encoding === 'binary' ? dialect.bitmap.characterTable.packed : readsHexText
  return isMatch ? undefined : { encoding, dialect: { ...dialect, bitmap } }
}

/** The fields that a third bitmap would flag, if bit 65 is set and `dialect` has no third bitmap. */
export function findThirdBitmapFields(dialect: Dialect, bytes: Buffer): number[] | undefined {
  const [primary, secondary, third] = [0, 1, 2].map((index) =>
    readBitmapHex(dialect, dialect.bitmap, bytes, index),
  )
  const hasFirstBit = (hex = ''): boolean => /^[89A-F]/.test(hex)
  if (dialect.maxFieldNumber > 128 || !hasFirstBit(primary) || !hasFirstBit(secondary) || !third)
    return undefined
  const bits = BigInt(`0x${third}`).toString(2).padStart(64, '0')
  const numbers = [...bits].flatMap((bit, index) => (bit === '1' ? [129 + index] : []))
  // Field data read as a bitmap has many bits set, and then bit 65 more likely means DE65.
  return numbers.length > 0 && numbers.length <= maxThirdBitmapFieldCount ? numbers : undefined
}
