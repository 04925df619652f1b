import { once } from 'node:events'
import t from 'tap'
import { loadDialect } from '../../../src/iso/dialect/dialect.ts'
import { replyTo } from '../../../src/iso/message.ts'
import { FramedConnection } from '../../../src/iso/transport/framed-connection.ts'
import { defaultFraming, frameBytes, frameMessage } from '../../../src/iso/transport/framing.ts'
import { listen } from '../../../src/iso/transport/server.ts'
import { createAddressMatcher, isLoopback, systemNetwork } from '../../../src/runtime/network.ts'
import { createCertificates } from '../../support/certificates.ts'
import { flushIo, ManualClock } from '../../support/manual-clock.ts'
import { createRecordingLog } from '../../support/recording-log.ts'
import { waitUntil } from '../../support/wait-until.ts'

const wire = { dialect: loadDialect('iso87-ascii'), framing: defaultFraming }
const request = { mti: '0100', fields: { 11: '000001' } }
const sendApproval = (message, sendResponse) => sendResponse(replyTo(message, { 39: '00' }))
const trusted = await createCertificates()
const untrusted = await createCertificates('Another authority')

async function startListener(t, options = {}) {
  const clock = new ManualClock()
  const log = createRecordingLog()
  const address = { host: '127.0.0.1', port: 0 }
  const listener = await listen({
    network: systemNetwork,
    clock,
    log,
    address,
    wire,
    onMessage: sendApproval,
    ...options,
  })
  t.teardown(() => listener.destroy())
  const connect = async (tls?) => {
    const socket = await systemNetwork.connect(listener.address, { tls })
    const responses = []
    const connection = new FramedConnection(socket, {
      clock,
      wire,
      onMessage: (response) => responses.push(response),
    })
    t.teardown(() => connection.destroy())
    return { socket, connection, responses }
  }
  const isServed = async (tls?) => {
    const { socket, connection, responses } = await connect(tls)
    connection.send(request)
    await waitUntil(
      'the client gets a response or is disconnected',
      () => responses.length > 0 || socket.destroyed,
    )
    return responses.length > 0
  }
  return { listener, clock, log, connect, isServed }
}

function createDeferredHandler() {
  const gate = Promise.withResolvers()
  const received = []
  const onMessage = async (message, sendResponse) => {
    received.push(message)
    await gate.promise
    sendApproval(message, sendResponse)
  }
  return { onMessage, received, release: gate.resolve }
}

for (const [name, tls, clientTls] of [['TCP'], ['TLS', trusted.server, { ca: trusted.ca }]]) {
  t.test(`a peer that half-closes still gets every response, over ${name}`, async (t) => {
    const { onMessage, received, release } = createDeferredHandler()
    const { connect } = await startListener(t, { tls, onMessage, limits: { maxInFlight: 2 } })
    const { socket, connection, responses } = await connect(clientTls)
    socket.end(Buffer.concat(Array(5).fill(frameMessage(wire, request))))
    await waitUntil('2 requests are in flight', () => received.length === 2)
    await flushIo()
    release()
    await connection.closed
    t.equal(responses.length, 5)
  })
}

t.test('close accepts nothing new, and responds to the messages in flight', async (t) => {
  const { onMessage, received, release } = createDeferredHandler()
  const { listener, connect, clock } = await startListener(t, { onMessage })
  const { connection, responses } = await connect()
  connection.send(request)
  await waitUntil('the request is in flight', () => received.length === 1)
  const closed = listener.close()
  connection.send(request)
  await t.rejects(connect(), { code: 'ECONNREFUSED' })
  await flushIo()
  release()
  await Promise.all([closed, connection.closed])
  t.same([received.length, responses.length], [1, 1])
  await waitUntil('no timer is pending', () => clock.pendingTimers === 0)
})

t.test('an invalid length closes only that connection, after its responses', async (t) => {
  const { connect, log } = await startListener(t, {
    onMessage: (...parameters) => flushIo().then(() => sendApproval(...parameters)),
  })
  const [broken, healthy] = [await connect(), await connect()]
  broken.socket.write(Buffer.concat([frameMessage(wire, request), Buffer.from('4111111111111111')]))
  await broken.connection.closed
  t.equal(broken.responses.length, 1)
  t.match(log.text(), /connection closed.*over the limit/)
  t.notMatch(log.text(), '4111111')
  healthy.connection.send(request)
  await waitUntil('the response arrives', () => healthy.responses.length === 1)
})

t.test('a partial frame closes the connection after halfFrameTimeoutMs', async (t) => {
  const { connect, clock, log } = await startListener(t, { limits: { halfFrameTimeoutMs: 50 } })
  const { socket, connection } = await connect()
  socket.write(frameMessage(wire, request).subarray(0, 9))
  await waitUntil('the timeout is set', () => clock.pendingTimers === 1)
  clock.advance(50)
  await connection.closed
  t.match(log.text(), 'a frame stopped after 9 bytes')
})

t.test('undecodable frames can get a response, and their log lines are rate-limited', async (t) => {
  const onUndecodable = (error, _explanation, sendResponse) =>
    sendResponse(replyTo(error.partial, { 39: '30' }))
  const { connect, log, clock } = await startListener(t, { onUndecodable })
  const { connection, responses } = await connect()
  const trailing = frameBytes(
    defaultFraming,
    Buffer.concat([frameMessage(wire, request).subarray(2), Buffer.of(0)]),
  )
  for (let count = 0; count < 20; count++) connection.write(trailing)
  await waitUntil('20 responses arrive', () => responses.length === 20)
  t.same(responses[0], { mti: '0110', fields: { 11: '000001', 39: '30' } })
  t.equal(log.lines.length, 1)
  clock.advance(5000)
  connection.write(trailing)
  await waitUntil('21 responses arrive', () => responses.length === 21)
  t.match(JSON.parse(log.lines[1]), { repeats: 19 })
})

t.test("a handler's error is logged without its text", async (t) => {
  const { connect, log } = await startListener(t, { onMessage: () => JSON.parse('x4111111111111111') })
  const { connection } = await connect()
  connection.send(request)
  await waitUntil('the error is logged', () => log.lines.length > 0)
  t.match(log.text(), 'SyntaxError')
  t.notMatch(log.text(), '4111111')
})

t.test('a peer that stops reading is paused, and loses no response', async (t) => {
  const count = 3000
  const bulk = Object.fromEntries([46, 47, 48, 56, 57, 60, 61, 62, 63, 105].map((n) => [n, 'x'.repeat(999)]))
  let servedCount = 0
  let server: FramedConnection
  let maxUnflushedBytes = 0
  const { connect } = await startListener(t, {
    onMessage(message, sendResponse, connection) {
      servedCount++
      server = connection
      sendResponse(replyTo(message, bulk))
      maxUnflushedBytes = Math.max(maxUnflushedBytes, connection.unflushedBytes)
    },
  })
  const { socket, responses } = await connect()
  socket.pause().write(Buffer.concat(Array(count).fill(frameMessage(wire, request))))
  await waitUntil('the server has backpressure', () => server?.hasBackpressure)
  for (let before = -1; before !== servedCount; await flushIo()) before = servedCount
  t.ok(servedCount < count, `stopped offset ${servedCount}`)
  socket.resume()
  await waitUntil('every response arrives', () => responses.length === count)
  t.ok(maxUnflushedBytes < 256 * 1024, `held ${maxUnflushedBytes} bytes offset most`)
})

t.test('connections past the limit are refused', async (t) => {
  const { isServed, log } = await startListener(t, { limits: { maxConnections: 1 } })
  t.same([await isServed(), await isServed()], [true, false])
  t.match(log.text(), 'the limit of 1 connections')
})

t.test('only addresses in allow can connect', async (t) => {
  t.ok(await (await startListener(t, { allow: ['127.0.0.0/8'] })).isServed())
  t.notOk(await (await startListener(t, { allow: [] })).isServed())
  const { connect, log } = await startListener(t, { allow: ['127.0.0.2'], tls: trusted.server })
  await t.rejects(connect({ ca: trusted.ca }), { code: 'ECONNRESET' }, 'before the TLS handshake')
  t.match(log.text(), /127\.0\.0\.1.*not in `allow`/)
  for (const entry of ['bank.example', '10.0.0.0/33', '10.0.0.0/', '']) {
    await t.rejects(startListener(t, { allow: [entry] }), /neither an IP address nor a range/)
  }
})

t.test('addresses match in either family', async (t) => {
  const isAllowed = createAddressMatcher(['10.1.0.0/16', '192.0.2.7', '2001:db8::/32'])
  const allowed = ['10.1.2.3', '::ffff:10.1.2.3', '::ffff:192.0.2.7', '2001:db8::1']
  t.same([...allowed, '10.2.0.1', '::ffff:192.0.2.8', '::1', ''].filter(isAllowed), allowed)
  const loopback = ['localhost', '127.0.0.1', '127.9.9.9', '::1', '::ffff:127.0.0.1']
  t.same([...loopback, '0.0.0.0', '::', '', '127.0.0.1.example.com'].filter(isLoopback), loopback)
})

t.test("TLS verifies the server's authority and name", async (t) => {
  const { isServed, connect } = await startListener(t, { tls: trusted.server })
  t.ok(await isServed({ ca: trusted.ca }))
  await t.rejects(connect({}), /certificate/)
  await t.rejects(connect({ ca: untrusted.ca }), /certificate/)
  await t.rejects(connect({ ca: untrusted.ca, rejectUnauthorized: false }), /certificate/)
  await t.rejects(connect({ ca: trusted.ca, servername: 'other.example' }), /altnames/)
  t.notOk(await isServed(), 'a plain client')
})

t.test("mutual TLS serves only its authority's clients", async (t) => {
  const { isServed, log } = await startListener(t, { tls: { ...trusted.server, ca: trusted.ca } })
  t.ok(await isServed({ ca: trusted.ca, ...trusted.client }))
  t.notOk(await isServed({ ca: trusted.ca, ...untrusted.client }))
  t.notOk(await isServed({ ca: trusted.ca }))
  t.match(log.text(), /TLS handshake failed \(UNABLE_TO/)
})

t.test('an incomplete handshake times out, and does not delay close', async (t) => {
  const shortTimeout = await startListener(t, { tls: trusted.server, limits: { handshakeTimeoutMs: 20 } })
  await once((await shortTimeout.connect()).socket, 'close')
  t.match(shortTimeout.log.text(), 'handshake timeout')
  const longTimeout = await startListener(t, { tls: trusted.server, limits: { handshakeTimeoutMs: 600_000 } })
  await longTimeout.connect()
  await flushIo()
  await t.resolves(longTimeout.listener.close())
})
