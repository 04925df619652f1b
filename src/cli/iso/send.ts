import type { Duplex } from 'node:stream'
import { encode } from '../../iso/codec/index.ts'
import { type Message, replyTo } from '../../iso/message.ts'
import { isResponse } from '../../iso/mti.ts'
import { FramedConnection } from '../../iso/transport/framed-connection.ts'
import { frameBytes, type Wire } from '../../iso/transport/framing.ts'
import { systemClock } from '../../runtime/clock.ts'
import {
  type Address,
  describeSocketError,
  formatAddress,
  systemNetwork,
  type TlsOptions,
} from '../../runtime/network.ts'
import { parseHex } from '../parse-hex.ts'
import { readTlsFiles, type TlsFlags } from '../tls-options.ts'
import { loadWire, type WireOptions } from '../wire-options.ts'
import { formatMessage, type ViewOptions } from './format.ts'
import { parseMessage, readArgument } from './input.ts'

interface SendOptions extends WireOptions, ViewOptions, TlsFlags, Address {
  timeoutMs: number
  tls?: boolean
  servername?: string
}

export async function sendCommand(argument: string, options: SendOptions): Promise<void> {
  const wire = await loadWire(options)
  const input = await readArgument(argument)
  // Hex is sent unvalidated, to show the peer's response to a malformed message.
  const request = /^\{\s*"|:.*\}$/s.test(input) ? parseMessage(wire.dialect, input) : undefined
  const frame = frameBytes(wire.framing, request ? encode(wire.dialect, request) : parseHex(input))
  const deadline = AbortSignal.timeout(options.timeoutMs)
  const socket = await connectSocket(options, deadline)
  try {
    const response = await sendAndReceive(socket, wire, { frame, request, deadline })
    console.log(formatMessage(wire.dialect, response, { ...options, maskedPaths: wire.maskedPaths }))
  } catch (error) {
    throw new Error(
      `${formatAddress(options)} ${(error as Error).message}. It may have acted on the message.`,
    )
  } finally {
    socket.destroy()
  }
}

async function connectSocket(options: SendOptions, signal: AbortSignal): Promise<Duplex> {
  const tls = loadTlsOptions(options)
  try {
    return await systemNetwork.connect(options, { tls, signal })
  } catch (error) {
    const cause = signal.aborted ? 'it took longer than --timeout-ms' : describeSocketError(error as Error)
    const flags = tls ? '--host, --port, --ca and --servername' : '--host and --port'
    throw new Error(
      `cannot connect to ${formatAddress(options)} (${cause}), so nothing was sent; check ${flags}`,
    )
  }
}

function loadTlsOptions(options: SendOptions): TlsOptions | undefined {
  const { tls, ca, cert, key, servername } = options
  return tls || ca || cert || key || servername ? { ...readTlsFiles(options), servername } : undefined
}

interface PendingRequest {
  frame: Buffer
  request: Message | undefined
  deadline: AbortSignal
}

function sendAndReceive(
  socket: Duplex,
  wire: Wire,
  { frame, request, deadline }: PendingRequest,
): Promise<Message> {
  const { promise, resolve, reject } = Promise.withResolvers<Message>()
  const fail = (problem: string): void => reject(new Error(problem))
  const connection = new FramedConnection(socket, {
    clock: systemClock,
    wire,
    onMessage(message, sendResponse) {
      if (isResponseTo(message, request)) resolve(message)
      else if (message.mti === '0800') sendResponse(replyTo(message, { 39: '00' }))
      else if (message.mti === '1804') sendResponse(replyTo(message, { 39: '800' }))
      else console.error(`Ignored a ${message.mti} that is not the response to this message.`)
    },
    onUndecodable: (_error, explanation) => fail(`sent an undecodable message: ${explanation}`),
    onEnd: (problem) => fail(`closed without a response (${problem ?? 'check the framing and TLS flags'})`),
  })
  deadline.addEventListener('abort', () => {
    const hint = connection.partialFrameDescription ?? 'check --dialect and the framing flags'
    fail(`sent no response within --timeout-ms (${hint})`)
  })
  connection.write(frame)
  return promise
}

function isResponseTo({ mti, fields }: Message, request: Message | undefined): boolean {
  if (!isResponse(mti)) return false
  if (!request) return true
  const [sent, echoed] = [request.fields[11], fields[11]]
  return mti[1] === request.mti[1] && (!sent || !echoed || sent === echoed)
}
