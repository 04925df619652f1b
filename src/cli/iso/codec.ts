import { decode, encode } from '../../iso/codec/index.ts'
import { explainUndecodable } from '../../iso/dialect/diagnostics.ts'
import { DecodeError } from '../../iso/errors.ts'
import { FrameSplitter, type Framing, FramingError, frameMessage } from '../../iso/transport/framing.ts'
import { suggestFraming } from '../../iso/transport/framing-diagnostics.ts'
import { parseHex } from '../parse-hex.ts'
import { loadWire, type WireOptions } from '../wire-options.ts'
import { formatMessage, type ViewOptions } from './format.ts'
import { parseMessage, readArgument } from './input.ts'

interface CodecOptions extends WireOptions {
  frame?: boolean
}

export async function decodeCommand(hex: string, options: CodecOptions & ViewOptions): Promise<void> {
  const { dialect, framing, maskedPaths } = await loadWire(options)
  const bytes = parseHex(await readArgument(hex))
  const body = hasLength(options)
    ? extractFrameBody(framing, bytes)
    : bytes.subarray(getHeaderBytes(options).length)
  try {
    console.log(formatMessage(dialect, decode(dialect, body), { ...options, maskedPaths }))
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error
    throw new Error(explainUndecodable(dialect, body, error))
  }
}

export async function encodeCommand(json: string, options: CodecOptions): Promise<void> {
  const wire = await loadWire(options)
  const message = parseMessage(wire.dialect, await readArgument(json))
  const bytes = hasLength(options)
    ? frameMessage(wire, message)
    : Buffer.concat([getHeaderBytes(options), encode(wire.dialect, message)])
  console.log(bytes.toString('hex').toUpperCase())
}

const frameFlags = [
  'frame',
  'length',
  'includesLength',
  'uncountedHeader',
  'headerFormat',
  'trailer',
] as const

/** Logs and traces often leave the length out, so offline commands expect it only with one of `frameFlags`. */
const hasLength = (options: CodecOptions): boolean => frameFlags.some((flag) => options[flag] !== undefined)

const getHeaderBytes = ({ tpdu = '', header = '' }: WireOptions): Buffer => Buffer.from(tpdu + header, 'hex')

function extractFrameBody(framing: Framing, bytes: Buffer): Buffer {
  const splitter = new FrameSplitter(framing, bytes.length)
  splitter.push(bytes)
  try {
    const frame = splitter.next()
    if (frame && splitter.bufferedBytes === 0) return frame.body
  } catch (error) {
    if (!(error instanceof FramingError)) throw error
  }
  const fix = suggestFraming(framing, bytes) ?? 'give one whole frame, or leave out --length and --frame'
  throw new Error(`these ${bytes.length} bytes are not one frame with a ${framing.length} length; ${fix}`)
}
