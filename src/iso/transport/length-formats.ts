interface LengthCodec {
  byteCount: number
  maxLength: number
  /** NaN if the bytes at `offset` are not a valid length. */
  read(source: Buffer, offset: number): number
  write(target: Buffer, length: number): void
}

const createBinaryCodec = (byteCount: number): LengthCodec => ({
  byteCount,
  maxLength: 256 ** byteCount - 1,
  read: (source, offset) => source.readUIntBE(offset, byteCount),
  write: (target, length) => target.writeUIntBE(length, 0, byteCount),
})

const createDecimalCodec = (byteCount: number, encoding: BufferEncoding): LengthCodec => ({
  byteCount,
  maxLength: 9999,
  read(source, offset) {
    const digits = source.toString(encoding, offset, offset + byteCount)
    return /^\d{4}$/.test(digits) ? Number(digits) : Number.NaN
  },
  write: (target, length) => target.write(String(length).padStart(4, '0'), encoding),
})

export const lengthCodecs = {
  binary2: createBinaryCodec(2),
  binary4: createBinaryCodec(4),
  bcd2: createDecimalCodec(2, 'hex'),
  ascii4: createDecimalCodec(4, 'latin1'),
}

export type LengthFormat = keyof typeof lengthCodecs

export const lengthFormatNames = Object.keys(lengthCodecs) as LengthFormat[]

/** The start of every frame, which is all that a keep-alive has. */
export interface LengthPrefix {
  length: LengthFormat
  /** Whether the length counts its own bytes. */
  includesLength: boolean
  /** Hex, after the length and never counted in it. As many bytes are skipped on reading. */
  uncountedHeader?: string
}

/**
 * Every prefix without `uncountedHeader`, for diagnostics. The widest are first, since a four-byte length also reads as
 * a keep-alive followed by a two-byte length.
 */
export const plainPrefixes: readonly LengthPrefix[] = lengthFormatNames
  .toSorted((first, second) => lengthCodecs[second].byteCount - lengthCodecs[first].byteCount)
  .flatMap((length) => [false, true].map((includesLength) => ({ length, includesLength })))

export function getPrefixSize({ length, uncountedHeader = '' }: LengthPrefix): number {
  return lengthCodecs[length].byteCount + uncountedHeader.length / 2
}

/** The bytes of a frame that its length does not count. */
export function getUncountedSize(prefix: LengthPrefix): number {
  return getPrefixSize(prefix) - (prefix.includesLength ? lengthCodecs[prefix.length].byteCount : 0)
}

/** The total size of the frame at `offset`, or NaN if its length is invalid. */
export function readFrameSize(prefix: LengthPrefix, bytes: Buffer, offset: number): number {
  const length = lengthCodecs[prefix.length].read(bytes, offset)
  return length === 0 ? getPrefixSize(prefix) : getUncountedSize(prefix) + length
}
