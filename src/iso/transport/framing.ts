import { encode } from '../codec/index.ts'
import { SignedMessage } from '../derived-messages.ts'
import type { Dialect } from '../dialect/dialect.ts'
import { EncodeError } from '../errors.ts'
import type { Message } from '../message.ts'
import {
  getPrefixSize,
  getUncountedSize,
  type LengthPrefix,
  lengthCodecs,
  readFrameSize,
} from './length-formats.ts'
import {
  readVisaHeaderSize,
  readVisaRejectCode,
  swapVisaStations,
  visaHeaderSize,
  writeVisaTotalLength,
} from './visa-header.ts'

export const headerFormats = ['fixed', 'echoed', 'visa'] as const

/** A frame is: length, `uncountedHeader`, `tpdu`, `header`, message, `trailer`. The length counts the last four. */
export interface Framing extends LengthPrefix {
  /** Ten hex digits: an id, the destination and the source. */
  tpdu?: string
  /** Hex. As many bytes are skipped on reading, since hosts vary their header. */
  header?: string
  /**
   * `fixed`, the default, writes `header` on every frame. With `echoed`, a response has its request's header. `visa`
   * also swaps the station ids, writes the total length, and reads the header's size from its first byte.
   */
  headerFormat?: (typeof headerFormats)[number]
  /** Hex. As many bytes are skipped on reading. */
  trailer?: string
  /** Whether a received keep-alive is sent back. */
  echoKeepAlive?: boolean
}

export interface Wire {
  dialect: Dialect
  framing: Framing
}

export interface Frame {
  /** The message, from the MTI on. */
  body: Buffer
  /** Hex: the TPDU and the header of a response, if they depend on this frame's. */
  responseHeaders?: string
  /** Set if the peer rejected a message and returned it as `body`. */
  rejectCode?: string
  /** Set if the bytes skipped as the trailer differ from `framing.trailer`. */
  hasTrailerMismatch?: true
}

export const defaultFraming: Framing = { length: 'binary2', includesLength: false }

/** Just under 0x3030, so that a length in ASCII digits that is read as binary is rejected immediately. */
export const defaultMaxFrameBytes = 12_288

export const tpduSize = 5

const emptyBuffer = Buffer.alloc(0)

/** Why `framing.headerFormat` conflicts with the other keys, as a sentence without its subject. */
export function findHeaderFormatError({
  headerFormat = 'fixed',
  header,
  length,
}: Framing): string | undefined {
  if (headerFormat === 'echoed' && !header) return 'is echoed, which needs a header to give its size'
  if (headerFormat !== 'visa') return undefined
  if (length === 'binary4')
    return 'is visa, whose total length has two bytes, so the length cannot be binary4'
  const bytes = Buffer.from(header ?? '', 'hex')
  if (readVisaHeaderSize(bytes) === bytes.length) return undefined
  return `is visa, which needs a header of ${visaHeaderSize} bytes in hex: 1601020000, the six-digit destination and source station ids, and 22 zeros`
}

/** Encodes and frames `message` in one buffer. `headers` is a request's `responseHeaders`. Throws EncodeError. */
export function frameMessage(
  { dialect, framing }: Wire,
  message: Message,
  headers = joinHeaders(framing),
): Buffer {
  if (message instanceof SignedMessage) return frameBytes(framing, message.source, headers)
  return completeFrame(
    framing,
    encode(dialect, message, getPrefixSize(framing) + headers.length / 2),
    headers,
  )
}

/** Frames `body`, which need not be a valid message. Throws EncodeError. */
export function frameBytes(framing: Framing, body: Uint8Array, headers = joinHeaders(framing)): Buffer {
  const headroom = getPrefixSize(framing) + headers.length / 2
  const bytes = Buffer.allocUnsafe(headroom + body.length)
  bytes.set(body, headroom)
  return completeFrame(framing, bytes, headers)
}

export function assertFrameSize(frame: Buffer, maxBytes: number): void {
  if (frame.length <= maxBytes) return
  throw new EncodeError(`the framed message takes ${frame.length} bytes, over the limit of ${maxBytes}`)
}

const joinHeaders = ({ tpdu = '', header = '' }: Framing): string => tpdu + header

/** `bytes` is the message, after space reserved for the length and the headers. */
function completeFrame(framing: Framing, bytes: Buffer, headers: string): Buffer {
  const { trailer, uncountedHeader = '' } = framing
  const frame = trailer ? Buffer.concat([bytes, Buffer.from(trailer, 'hex')]) : bytes
  const codec = lengthCodecs[framing.length]
  const uncountedSize = getUncountedSize(framing)
  assertFrameSize(frame, codec.maxLength + uncountedSize)
  codec.write(frame, frame.length - uncountedSize)
  if (uncountedHeader || headers) frame.write(uncountedHeader + headers, codec.byteCount, 'hex')
  if (framing.headerFormat === 'visa')
    writeVisaTotalLength(frame.subarray(getHeaderOffset(framing), bytes.length))
  return frame
}

const getHeaderOffset = (framing: Framing): number => getPrefixSize(framing) + (framing.tpdu ? tpduSize : 0)

/** The stream cannot be resynchronized. The message never quotes the input, which may be card data. */
export class FramingError extends Error {
  override name = 'FramingError'
}

/** Splits a stream into frames, in linear time for any chunking. */
export class FrameSplitter {
  readonly #framing: Framing
  readonly #maxFrameBytes: number
  readonly #onKeepAlive: ((bytes: Buffer) => void) | undefined
  readonly #prefixSize: number
  readonly #minFrameSize: number
  #bytes: Buffer = emptyBuffer
  #start = 0
  #end = 0

  constructor(framing: Framing, maxFrameBytes = defaultMaxFrameBytes, onKeepAlive?: (bytes: Buffer) => void) {
    this.#framing = framing
    this.#maxFrameBytes = maxFrameBytes
    this.#onKeepAlive = onKeepAlive
    this.#prefixSize = getPrefixSize(framing)
    this.#minFrameSize = this.#prefixSize + (joinHeaders(framing) + (framing.trailer ?? '')).length / 2
  }

  get bufferedBytes(): number {
    return this.#end - this.#start
  }

  push(chunk: Buffer): void {
    const { bufferedBytes } = this
    if (bufferedBytes === 0) {
      this.#setBuffer(chunk, chunk.length)
      return
    }
    if (this.#end + chunk.length > this.#bytes.length) {
      // Always a new buffer: frames already returned point into the old one.
      const larger = Buffer.allocUnsafe(2 * bufferedBytes + chunk.length)
      this.#setBuffer(larger, this.#bytes.copy(larger, 0, this.#start, this.#end))
    }
    this.#end += chunk.copy(this.#bytes, this.#end)
  }

  /** The next complete frame that is not a keep-alive. Throws FramingError. */
  next(): Frame | undefined {
    while (this.bufferedBytes >= this.#prefixSize) {
      const start = this.#start
      const size = readFrameSize(this.#framing, this.#bytes, start)
      const isKeepAlive = size === this.#prefixSize
      if (!isKeepAlive) this.#assertValidSize(size)
      if (size > this.bufferedBytes) break
      this.#start += size
      if (isKeepAlive) this.#onKeepAlive?.(this.#bytes.subarray(start, this.#start))
      else {
        const content = this.#bytes.subarray(start + this.#prefixSize, this.#start)
        return this.#minFrameSize === this.#prefixSize
          ? { body: content }
          : parseFrame(this.#framing, content)
      }
    }
    // An idle connection must not retain its last read buffer.
    if (this.bufferedBytes === 0) this.#setBuffer(emptyBuffer, 0)
    return undefined
  }

  #setBuffer(bytes: Buffer, end: number): void {
    this.#bytes = bytes
    this.#start = 0
    this.#end = end
  }

  #assertValidSize(size: number): void {
    const { length } = this.#framing
    if (Number.isNaN(size))
      throw new FramingError(
        `a frame's length is not in digits, as ${length} needs; check \`framing.length\``,
      )
    if (size > this.#maxFrameBytes) {
      throw new FramingError(
        `a frame's length, read as ${length}, is over the limit of ${this.#maxFrameBytes} bytes; check \`framing.length\`, or raise \`maxFrameBytes\``,
      )
    }
    if (size < this.#minFrameSize) {
      throw new FramingError(
        "a frame's length is less than its headers and trailer; check `framing.includesLength`, `framing.tpdu`, `framing.header` and `framing.trailer`",
      )
    }
  }
}

/** `content` is a frame after its length prefix. Throws FramingError. */
function parseFrame(
  { tpdu, header = '', headerFormat = 'fixed', trailer = '' }: Framing,
  content: Buffer,
): Frame {
  const trailerOffset = content.length - trailer.length / 2
  const bytes = content.subarray(tpdu ? tpduSize : 0, trailerOffset)
  const isVisa = headerFormat === 'visa'
  const headerSize = isVisa ? readVisaHeaderSize(bytes) : header.length / 2
  if (headerSize === undefined)
    throw new FramingError(
      'a frame has no valid Visa header; check `framing.headerFormat` and `framing.uncountedHeader`',
    )
  const frame: Frame = { body: bytes.subarray(headerSize) }
  const responseTpdu = tpdu ? swapTpduAddresses(content.toString('hex', 0, tpduSize)) : ''
  if (headerFormat !== 'fixed') {
    const received = bytes.subarray(0, headerSize)
    frame.responseHeaders = responseTpdu + (isVisa ? swapVisaStations(received) : received).toString('hex')
  } else if (tpdu) frame.responseHeaders = responseTpdu + header
  const rejectCode = isVisa ? readVisaRejectCode(bytes) : undefined
  if (rejectCode) frame.rejectCode = rejectCode
  if (trailer && content.toString('hex', trailerOffset) !== trailer.toLowerCase())
    frame.hasTrailerMismatch = true
  return frame
}

const swapTpduAddresses = (tpdu: string): string => tpdu.slice(0, 2) + tpdu.slice(6) + tpdu.slice(2, 6)
