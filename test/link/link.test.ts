import t from 'tap'
import { encode } from '../../src/iso/codec/index.ts'
import { EncodeError } from '../../src/iso/errors.ts'
import { replyTo } from '../../src/iso/message.ts'
import { defaultFraming, frameBytes } from '../../src/iso/transport/framing.ts'
import { systemNetwork } from '../../src/runtime/network.ts'
import { flushIo } from '../support/manual-clock.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startSignedOn, wire } from './scenario.ts'

const buildNotWritten = (reason) => ({ kind: 'notWritten', reason })
const timeout = { kind: 'unknown', reason: 'timeout' }
const listStans = (host) => host.listRequests().map(({ message }) => Number(message.fields[11]))

function createRecordingNetwork() {
  const sockets = []
  const connect = async (...parameters) => {
    sockets.push(await systemNetwork.connect(...parameters))
    return sockets.at(-1)
  }
  return { ...systemNetwork, connect, sockets }
}

/** Simulates a host that does not read, by filling the write buffer with keep-alives. */
function fillWriteBuffer(socket) {
  socket.cork()
  socket.write(Buffer.alloc(socket.writableHighWaterMark))
  return () => socket.uncork()
}

t.test('requests are batched in one write, and responses match in any order on any connection', async (t) => {
  const network = createRecordingNetwork()
  const { host, link, send } = await startSignedOn(t, { connections: 2 }, network)
  const writes = network.sockets.map((socket) => t.capture(socket, 'write', socket.write))
  const outcomes = [1, 2, 3].map((stan) => send(buildRequest(stan)))
  const { connection } = await host.waitForRequest(3)
  t.equal(writes.flatMap((calls) => calls()).length, 1)
  t.equal(link.getStatus().inFlight, 3)
  const other = [...host.connections].find((candidate) => candidate !== connection)
  for (const stan of [3, 1, 2]) other.send(replyTo(buildRequest(stan), { 39: `0${stan}` }))
  t.same(
    (await Promise.all(outcomes)).map(({ response }) => response.fields[39]),
    ['01', '02', '03'],
  )
  t.equal(link.getStatus().inFlight, 0)
  send(buildRequest(4))
  t.equal((await host.waitForRequest(4)).connection, other, 'connections are used round-robin')
})

t.test('a response must match on MTI, STAN and the matchFields that it echoes', async (t) => {
  const { host, link, send, unmatched } = await startSignedOn(t)
  const outcome = send(buildRequest(1))
  const { respond, sendResponse } = await host.waitForRequest(1)
  respond({ 7: '1020175959' })
  respond({ 37: '629300999999' })
  respond({ 11: '000002' })
  sendResponse(replyTo(buildRequest(1, '0200'), { 39: '00' }))
  sendResponse({ mti: '0110', fields: { 39: '00' } })
  const minimalResponse = { mti: '0110', fields: { 11: '000001', 39: '05' } }
  sendResponse(minimalResponse)
  sendResponse(minimalResponse)
  t.same(await outcome, {
    kind: 'answered',
    response: minimalResponse,
    bytes: encode(wire.dialect, minimalResponse),
  })
  await waitUntil('6 responses are unmatched', () => unmatched.length === 6)
  t.same(unmatched.at(-1), minimalResponse, 'a duplicate matches nothing')
  t.match(link.getStatus().lastError, /another DE37.*matchFields/)
})

t.test('DE7 can be removed from matchFields', async (t) => {
  const { host, send } = await startSignedOn(t, { matchFields: [37] })
  const outcome = send(buildRequest(1, '0421'))
  ;(await host.waitForRequest(1)).respond({ 7: '0101000000' })
  t.match(await outcome, { response: { mti: '0430' } })
})

t.test('a payment cannot reuse the STAN of a payment in flight', async (t) => {
  const { host, send } = await startSignedOn(t)
  const first = send(buildRequest(1))
  t.same(await send(buildRequest(1)), buildNotWritten('stan_in_flight'))
  ;(await host.waitForRequest(1)).respond()
  t.match(await first, { kind: 'answered' })
  t.same(listStans(host), [1])
})

t.test('a timeout is unknown and triggers an echo, and the late response is delivered', async (t) => {
  const { host, send, clock, unmatched } = await startSignedOn(t)
  const outcome = send(buildRequest(1))
  const request = await host.waitForRequest(1)
  clock.advance(2500)
  t.same(await outcome, timeout)
  await waitUntil('the host receives an echo', () => host.listNetworkRequests('301').length === 1)
  request.respond()
  await waitUntil('the late response arrives', () => unmatched.length > 0)
  t.match(unmatched, { length: 1, 0: { mti: '0110' } })
})

t.test('nothing is written past its deadline, even if its timer has not run', async (t) => {
  const { host, send, clock } = await startSignedOn(t)
  t.same(await send(buildRequest(1), 0), buildNotWritten('deadline'))
  const outcome = send(buildRequest(2))
  clock.stall(2500)
  t.same(await outcome, buildNotWritten('deadline'))
  send(buildRequest(3))
  await host.waitForRequest(3)
  t.same(listStans(host), [3])
})

t.test('a request that is cancelled in the send queue is not written', async (t) => {
  const { host, link, send, clock } = await startSignedOn(t)
  const controller = new AbortController()
  const outcome = link.send(link.prepare(buildRequest(1)), {
    deadlineAtMs: clock.monotonicMs() + 2500,
    isCancelled: () => controller.signal.aborted,
  })
  controller.abort()
  t.same(await outcome, buildNotWritten('deadline'))
  send(buildRequest(2))
  await host.waitForRequest(2)
  t.same(listStans(host), [2])
})

t.test("a disconnection makes only that connection's requests unknown", async (t) => {
  const { host, send } = await startSignedOn(t, { connections: 2 })
  const disconnected = send(buildRequest(1))
  const { connection } = await host.waitForRequest(1)
  const unaffected = send(buildRequest(2))
  const { respond } = await host.waitForRequest(2)
  connection.destroy()
  t.same(await disconnected, { kind: 'unknown', reason: 'disconnected' })
  respond()
  t.match(await unaffected, { kind: 'answered' })
})

t.test('an undecodable frame does not affect other responses', async (t) => {
  const { host, send, log } = await startSignedOn(t)
  const outcome = send(buildRequest(1))
  const { connection, respond } = await host.waitForRequest(1)
  for (let count = 0; count < 9; count++)
    connection.write(frameBytes(defaultFraming, Buffer.from('4111111111111111')))
  respond()
  t.match(await outcome, { kind: 'answered' })
  t.equal(log.lines.filter((line) => line.includes('undecodable')).length, 1)
  t.notMatch(log.text(), '4111111')
})

t.test('prepare rejects an invalid request, and one whose response might exceed maxFrameBytes', async (t) => {
  const { link } = await startSignedOn(t, { maxFrameBytes: 1000 })
  t.throws(() => link.prepare({ mti: '0100', fields: { 4: 'ten' } }), EncodeError)
  t.throws(() => link.prepare({ mti: '0100', fields: { 48: 'x'.repeat(800) } }), EncodeError)
})

t.test('a reversal is written first, and is counted until its response', async (t) => {
  const { host, link, send } = await startSignedOn(t)
  const outcomes = [send(buildRequest(1)), send(buildRequest(2)), send(buildRequest(4, '0400'))]
  t.equal(link.priorityCount, 1)
  await host.waitForRequest(2)
  t.same(listStans(host), [4, 1, 2])
  for (const { respond } of host.listRequests()) respond()
  await Promise.all(outcomes)
  t.equal(link.priorityCount, 0)
})

t.test('under write backpressure, a queued request can still expire unsent', async (t) => {
  const network = createRecordingNetwork()
  const { host, link, send, clock } = await startSignedOn(t, {}, network)
  const drainWriteBuffer = fillWriteBuffer(network.sockets[0])
  const expiring = send(buildRequest(1), 100)
  send(buildRequest(2))
  t.equal(link.unflushedBytes, 65_536 + 2 * link.prepare(buildRequest(1)).bytes.length)
  send(buildRequest(3, '0400'))
  await clock.advanceWithIo(100)
  t.same(await expiring, buildNotWritten('deadline'))
  drainWriteBuffer()
  await host.waitForRequest(2)
  t.same(listStans(host), [3, 2])
})

t.test('a request that is queued when the link goes down is never written', async (t) => {
  const network = createRecordingNetwork()
  const { host, link, send, clock } = await startSignedOn(t, {}, network)
  fillWriteBuffer(network.sockets[0])
  const outcome = send(buildRequest(1))
  for (const connection of host.connections) connection.destroy()
  t.same(await outcome, buildNotWritten('down'))
  t.same(await send(buildRequest(2, '0400')), buildNotWritten('down'))
  await clock.advanceWithIo(200)
  await waitUntil('the link is up', () => link.isUp)
  await flushIo()
  t.same(listStans(host), [])
})

t.test('a response with DE39 91 keeps the circuit closed', async (t) => {
  const { host, send, clock, changes } = await startSignedOn(t)
  host.isUnresponsive = true
  const outcomes = [1, 2, 3, 4, 5].map((stan) => send(buildRequest(stan)))
  ;(await host.waitForRequest(5)).respond({ 39: '91' })
  t.match(await outcomes[4], { kind: 'answered' })
  clock.advance(2500)
  t.same(await outcomes[3], timeout)
  t.same(changes, ['up closed'])
})

t.test('reversal timeouts do not open the circuit', async (t) => {
  const { send, clock, changes } = await startSignedOn(t)
  const outcomes = [1, 2, 3, 4].map((stan) => send(buildRequest(stan, '0400')))
  await clock.advanceWithIo(2500)
  t.same(await Promise.all(outcomes), Array(4).fill(timeout))
  t.same(changes, ['up closed'])
})

t.test('an unresponsive host is detected, and used again after it recovers', async (t) => {
  const { host, link, send, clock, changes, findOutage } = await startSignedOn(t, { connections: 4 })
  host.isUnresponsive = true
  for (const stan of [1, 2, 3]) send(buildRequest(stan))
  await clock.advanceWithIo(2500)
  t.equal(findOutage(), 'circuit_open')
  await clock.advanceWithIo(3000)
  t.match(link.getStatus(), { signedOn: 0, lastError: /no response to the echo in 3000 ms/ })
  host.isUnresponsive = false
  await clock.advanceWithIo(200)
  await waitUntil('the link accepts payments', () => findOutage() === undefined)
  for (const stan of [4, 5, 6]) {
    const trial = send(buildRequest(stan))
    ;(await host.waitForRequest(stan)).respond()
    await trial
  }
  t.same(changes, ['up closed', 'up open', 'down open', 'up open', 'up closed'])
})

t.test('an approval with an unreadable private field is delivered without it', async (t) => {
  const { host, send, log } = await startSignedOn(t)
  for (const stan of [1, 2]) {
    const outcome = send(buildRequest(stan))
    const { message, connection } = await host.waitForRequest(stan)
    const approval = replyTo(message, { 39: '00' })
    const truncated = encode(wire.dialect, replyTo(message, { 39: '00', 63: 'PRIVATE' })).subarray(0, -1)
    connection.write(frameBytes(defaultFraming, truncated))
    t.same(await outcome, { kind: 'answered', response: approval, bytes: truncated })
  }
  const warnings = log.lines.filter((line) => line.includes('unreadable private fields'))
  t.match(warnings, { length: 1, 0: /"fields":\[63\]/ })
  t.notMatch(log.text(), 'PRIVAT')
})
