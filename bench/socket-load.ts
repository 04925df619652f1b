import { once } from 'node:events'
import { connect } from 'node:net'
import { formatStan } from '../src/domain/identifiers.ts'
import {
  defaultFraming,
  frameMessage,
  loadDialect,
  type Message,
  transmissionTime,
} from '../src/iso/index.ts'
import { FramedConnection } from '../src/iso/transport/framed-connection.ts'
import { systemClock } from '../src/runtime/clock.ts'
import type { LoadWorker, WorkerPool } from './load.ts'
import { authorizationFields } from './workloads.ts'

const maxConnectionCount = 4
const wire = { dialect: loadDialect('iso87-ascii'), framing: defaultFraming }
let sequence = 0

export interface SocketRequest {
  stan: string
  frame: Buffer
}

export interface SocketWorkload {
  /** Undefined when the workload is exhausted. */
  takeRequest(): SocketRequest | undefined
  /** A response for which this returns false is a failure, even if it is an approval. */
  verifyResponse?(response: Message, bytes: Buffer): boolean
}

export function createAuthorization(transformRequest = (request: Message) => request): SocketRequest {
  const stan = formatStan(++sequence)
  const now = transmissionTime(Date.now())
  const fields = { ...authorizationFields }
  fields[7] = now
  fields[11] = stan
  fields[12] = now.slice(4)
  fields[13] = now.slice(0, 4)
  fields[37] = String(sequence).padStart(12, '0')
  return { stan, frame: frameMessage(wire, transformRequest({ mti: '0100', fields })) }
}

/** Models an acquirer's switch: `inFlight` concurrent 0100s over a few connections. */
export async function createSocketWorkers(
  port: number,
  inFlight: number,
  workload: SocketWorkload = { takeRequest: createAuthorization },
): Promise<WorkerPool> {
  const connectionCount = Math.min(inFlight, maxConnectionCount)
  const waiting = new Map<string | undefined, (isSuccess: boolean) => void>()
  async function open(): Promise<FramedConnection> {
    const socket = connect({ host: '127.0.0.1', port, noDelay: true })
    await once(socket, 'connect')
    return new FramedConnection(socket, {
      clock: systemClock,
      wire,
      onMessage(response, _sendResponse, _connection, bytes) {
        const { fields } = response
        const onResponse = waiting.get(fields[11])
        waiting.delete(fields[11])
        onResponse?.(fields[39] === '00' && (workload.verifyResponse?.(response, bytes) ?? true))
      },
    })
  }
  const opened = await Promise.all(Array.from({ length: connectionCount }, open))
  const createWorker = (connection: FramedConnection): LoadWorker => ({
    send(onResponse) {
      const request = workload.takeRequest()
      if (request === undefined) return false
      waiting.set(request.stan, onResponse)
      connection.write(request.frame)
      return true
    },
  })
  return {
    workers: opened.flatMap((connection) =>
      Array.from({ length: inFlight / connectionCount }, () => createWorker(connection)),
    ),
    [Symbol.dispose]() {
      for (const connection of opened) connection.destroy()
    },
  }
}
