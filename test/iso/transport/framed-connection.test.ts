import { Duplex } from 'node:stream'
import t from 'tap'
import { loadDialect } from '../../../src/iso/dialect/dialect.ts'
import { DecodeError } from '../../../src/iso/errors.ts'
import { replyTo } from '../../../src/iso/message.ts'
import { FramedConnection } from '../../../src/iso/transport/framed-connection.ts'
import { defaultFraming, frameBytes, frameMessage } from '../../../src/iso/transport/framing.ts'
import { maxQueuedBytes } from '../../../src/runtime/input-queue.ts'
import { flushIo, ManualClock } from '../../support/manual-clock.ts'

const wire = { dialect: loadDialect('iso87-ascii'), framing: defaultFraming }
const buildRequest = (stan) => ({ mti: '0100', fields: { 11: String(stan).padStart(6, '0') } })
const buildFrames = (...stans) => Buffer.concat(stans.map((stan) => frameMessage(wire, buildRequest(stan))))

/** Uses an in-memory socket, so that the test controls each read. */
function openConnection(options = {}) {
  const clock = new ManualClock()
  const events = { writes: [], stans: [], undecodable: [], ends: [] }
  const socket = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      events.writes.push(chunk)
      done()
    },
  })
  const connection = new FramedConnection(socket, {
    clock,
    wire,
    onUndecodable: (error, explanation) => events.undecodable.push({ error, explanation }),
    onEnd: (problem) => events.ends.push(problem),
    ...options,
    onMessage(message, sendResponse) {
      events.stans.push(Number(message.fields[11]))
      return options.onMessage?.(message, sendResponse)
    },
  })
  const receiveChunks = (...chunks) => {
    for (const chunk of chunks) socket.push(chunk)
    return flushIo()
  }
  return { clock, socket, connection, events, receiveChunks }
}

t.test('frames split across reads, several in one, and keep-alives', async (t) => {
  const { events, receiveChunks, clock } = openConnection()
  await receiveChunks(
    ...[...buildFrames(1)].map((byte) => Buffer.of(byte)),
    Buffer.alloc(2),
    buildFrames(2, 3, 4),
    Buffer.alloc(2),
  )
  t.same(events, { stans: [1, 2, 3, 4], writes: [], undecodable: [], ends: [] })
  t.equal(clock.pendingTimers, 0)
})

t.test('messages and raw bytes are batched in one write', async (t) => {
  const { events, connection } = openConnection()
  connection.send(buildRequest(1))
  connection.send(buildRequest(2))
  connection.write(Buffer.from('raw'))
  await flushIo()
  t.same(events.writes, [Buffer.concat([buildFrames(1, 2), Buffer.from('raw')])])
})

t.test('a batch of 32 messages is written without waiting for the rest', async (t) => {
  const { events, connection } = openConnection()
  const stans = Array.from({ length: 40 }, (_, index) => index + 1)
  for (const stan of stans) connection.send(buildRequest(stan))
  t.same(events.writes, [buildFrames(...stans.slice(0, 32))])
  await flushIo()
  t.same(events.writes.slice(1), [buildFrames(...stans.slice(32))])
})

t.test("a response swaps the addresses of its request's TPDU", async (t) => {
  const withTpdu = (tpdu) => ({ ...wire, framing: { ...defaultFraming, tpdu } })
  const onMessage = (message, sendResponse) => sendResponse(replyTo(message, { 39: '00' }))
  const { events, receiveChunks } = openConnection({ wire: withTpdu('6000000000'), onMessage })
  await receiveChunks(frameMessage(withTpdu('6012345678'), buildRequest(1)))
  t.equal(events.writes[0].toString('hex', 2, 7), '6056781234')
})

t.test('an undecodable frame is diagnosed, and does not affect other frames', async (t) => {
  const { events, receiveChunks } = openConnection()
  const ebcdic = frameMessage({ ...wire, dialect: loadDialect('iso87-ebcdic') }, buildRequest(2))
  await receiveChunks(
    Buffer.concat([buildFrames(1), ebcdic, frameBytes(defaultFraming, Buffer.of(1)), buildFrames(3)]),
  )
  t.same(events.stans, [1, 3])
  t.same(events.ends, [])
  t.match(events.undecodable, [{ error: DecodeError, explanation: /iso87-ebcdic/ }, { error: DecodeError }])
})

t.test('an invalid length closes the connection, and the error suggests a framing', async (t) => {
  const { events, receiveChunks, socket } = openConnection()
  await receiveChunks(
    frameMessage({ ...wire, framing: { length: 'ascii4' } }, buildRequest(1)),
    buildFrames(2),
  )
  t.match(events.ends, [/over the limit.*length: ascii4, includesLength: false/])
  t.same(events.stans, [])
  t.ok(socket.writableEnded)
})

t.test('a partial frame times out, even while bytes keep arriving', async (t) => {
  const { events, receiveChunks, clock, connection } = openConnection({ halfFrameTimeoutMs: 1000 })
  const stream = buildFrames(1, 2)
  await receiveChunks(stream.subarray(0, 5))
  clock.advance(999)
  await receiveChunks(stream.subarray(5, 25))
  clock.advance(999)
  await receiveChunks(stream.subarray(25, 26))
  t.same(events.ends, [], 'a complete frame restarts the timeout')
  clock.advance(1)
  t.match(events.ends, [/a frame stopped after 6 bytes/])
  clock.advance(2000)
  await connection.closed
  t.equal(clock.pendingTimers, 0)
})

t.test('a server pauses at maxInFlight, and resumes when a handler returns, throws or rejects', async (t) => {
  const pending = []
  const errors = []
  const { events, receiveChunks, clock, socket } = openConnection({
    maxInFlight: 2,
    onHandlerError: (error) => errors.push(error.message),
    onMessage({ fields }) {
      if (fields[11] === '000001') return
      if (fields[11] === '000002') throw new Error('thrown')
      pending.push(Promise.withResolvers())
      return pending.at(-1).promise
    },
  })
  await receiveChunks(buildFrames(1, 2, 3, 4, 5, 6, 7))
  t.same(events.stans, [1, 2, 3, 4])
  await receiveChunks(Buffer.alloc(maxQueuedBytes))
  t.ok(socket.isPaused())
  clock.advance(60_000)
  t.same(events.ends, [], 'the partial frame timeout does not run while paused')
  pending[0].resolve()
  pending[1].reject(new Error('rejected'))
  await flushIo()
  t.same(events.stans, [1, 2, 3, 4, 5, 6])
  t.same(errors, ['thrown', 'rejected'])
})

t.test('close flushes first, and later writes are dropped', async (t) => {
  const { events, connection, receiveChunks } = openConnection()
  connection.send(buildRequest(1))
  const closed = connection.close()
  connection.send(buildRequest(2))
  await receiveChunks(buildFrames(3), null)
  await closed
  t.same(events, { writes: [buildFrames(1)], stans: [], undecodable: [], ends: [undefined] })
})
