import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { formatStan } from '../src/domain/identifiers.ts'
import { defaultFraming, loadDialect, transmissionTime } from '../src/iso/index.ts'
import { frameMessage } from '../src/iso/transport/framing.ts'
import type { PaymentSender, ResponseListener } from './open-loop.ts'
import { authorizationFields, WorkloadFactory } from './workloads.ts'

interface HttpConnection {
  socket: Socket
  /** Of the last payment sent. */
  index?: number
}

const socketConnectionCount = 4
/** Below the listen backlog of 511, so that no SYN is dropped. */
const connectBatchSize = 250
const readBuffer = Buffer.allocUnsafe(65_536)
let sequence = 0

async function openSocket(port: number, onText: (text: string) => void): Promise<Socket> {
  const callback = (byteCount: number): boolean => {
    onText(readBuffer.toString('latin1', 0, byteCount))
    return true
  }
  const socket = connect({ host: '127.0.0.1', port, noDelay: true, onread: { buffer: readBuffer, callback } })
  await once(socket, 'connect')
  return socket
}

/** An acquirer's switch. Each 0100 is one frame, with its own STAN, times and RRN. The RRN holds the index. */
export async function connectSocketSender(
  port: number,
  onResponse: ResponseListener,
): Promise<PaymentSender> {
  const placeholders = { 7: '7777777777', 11: '777777', 12: '777777', 13: '7777', 37: 'R77777777777' }
  const template = frameMessage(
    { dialect: loadDialect('iso87-ascii'), framing: defaultFraming },
    { mti: '0100', fields: { ...authorizationFields, ...placeholders } },
  ).toString('latin1')
  const [head, middle, tail] = template.split(/7{26}|(?<=R)7{11}/)
  /** DE37, an optional DE38, DE39 and the start of DE41. */
  const responsePattern = /R(\d{11})(?:.{6})?(\d\d)CAJA/g
  const openConnection = (): Promise<Socket> => {
    let unparsed = ''
    return openSocket(port, (text) => {
      unparsed += text
      let parsedLength = 0
      for (const match of unparsed.matchAll(responsePattern)) {
        parsedLength = match.index + match[0].length
        onResponse(Number(match[1]), match[2] === '00')
      }
      unparsed = unparsed.slice(parsedLength)
    })
  }
  const sockets = await Promise.all(Array.from({ length: socketConnectionCount }, openConnection))
  let writeCount = 0
  return {
    sendPayments(firstIndex, endIndex) {
      const time = transmissionTime(Date.now())
      const localTime = time.slice(4) + time.slice(0, 4)
      let frames = ''
      for (let index = firstIndex; index < endIndex; index++)
        frames += head + time + formatStan(++sequence) + localTime + middle + padIndex(index) + tail
      if (frames !== '') sockets[writeCount++ % sockets.length]?.write(frames, 'latin1')
    },
    [Symbol.dispose]: () => destroySockets(sockets),
  }
}

/** A load balancer's keep-alive pool. A payment that finds every connection busy waits for one, in order. */
export async function connectHttpSender(
  { url, apiKey }: { url: string; apiKey: string },
  connectionCount: number,
  onResponse: ResponseListener,
): Promise<PaymentSender> {
  const workload = new WorkloadFactory(apiKey).createPayments()
  const [head, middle, tail] = String(workload.nextRequest()).split(/(?<=idempotency-key: )\S+|(?<=PED-)\d+/)
  const idleConnections: HttpConnection[] = []
  let [nextIndex, dueCount] = [0, 0]

  function sendDuePayments(): void {
    while (nextIndex < dueCount) {
      const connection = idleConnections.pop()
      if (connection === undefined) return
      connection.index = nextIndex++
      const number = padIndex(connection.index)
      const key = crypto.randomUUID()
      connection.socket.write(head + key + middle + number.slice(2) + tail, 'latin1')
    }
  }
  async function openConnection(): Promise<Socket> {
    let response = ''
    const { promise: isAccepted, resolve } = Promise.withResolvers<void>()
    const socket = await openSocket(Number(new URL(url).port), (text) => {
      response += text
      if (!response.endsWith('}')) return
      if (connection.index === undefined) resolve()
      else onResponse(connection.index, workload.isSuccess(response))
      response = ''
      idleConnections.push(connection)
      sendDuePayments()
    })
    const connection: HttpConnection = { socket }
    // The gateway closes a connection whose first request takes over 10 s to arrive.
    socket.write('GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n')
    await isAccepted
    return socket
  }
  const sockets: Socket[] = []
  while (sockets.length < connectionCount) {
    const length = Math.min(connectBatchSize, connectionCount - sockets.length)
    sockets.push(...(await Promise.all(Array.from({ length }, openConnection))))
  }
  return {
    sendPayments(_, endIndex) {
      dueCount = endIndex
      sendDuePayments()
    },
    [Symbol.dispose]: () => destroySockets(sockets),
  }
}

const padIndex = (index: number): string => String(index).padStart(11, '0')

function destroySockets(sockets: Socket[]): void {
  // A reset leaves no port in TIME_WAIT.
  for (const socket of sockets) socket.resetAndDestroy()
}
