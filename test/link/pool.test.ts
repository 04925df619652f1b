import { once } from 'node:events'
import t from 'tap'
import { loadDialect } from '../../src/iso/dialect/dialect.ts'
import { replyTo } from '../../src/iso/message.ts'
import { frameMessage } from '../../src/iso/transport/framing.ts'
import { formatAddress, systemNetwork } from '../../src/runtime/network.ts'
import { createCertificates } from '../support/certificates.ts'
import type { ManualClock } from '../support/manual-clock.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startHost, startLink, startSignedOn, wire } from './scenario.ts'

const buildNetworkRequest = (code) => ({ mti: '0800', fields: { 7: '1020180000', 11: '777777', 70: code } })

t.test('each connection signs on before it accepts requests', async (t) => {
  const host = await startHost(t)
  host.isUnresponsive = true
  const networkCodes = { signOn: '061', signOff: '062', echo: '270' }
  const { link, send } = startLink(t, [host], { connections: 4, networkCodes })
  await waitUntil('the host receives 4 sign-ons', () => host.listNetworkRequests('061').length === 4)
  t.equal(host.connections.size, 4)
  t.same(await send(buildRequest(1)), { kind: 'notWritten', reason: 'down' })
  host.listNetworkRequests('061')[0].respond()
  await waitUntil('the link is up', () => link.isUp)
  const address = formatAddress(host.address)
  const expected = { name: 'main', signedOn: 1, configured: 4, address, circuit: 'closed', inFlight: 0 }
  t.same(link.getStatus(), { ...expected, lastError: null })
  send(buildRequest(2))
  t.equal((await host.waitForRequest(2)).connection, host.listNetworkRequests('061')[0].connection)
})

t.test('a rejected sign-on is reported and retried', async (t) => {
  const host = await startHost(t)
  host.networkCode = '91'
  const { link, clock } = startLink(t, [host])
  await waitUntil('the link reports an error', () => link.getStatus().lastError)
  t.match(link.getStatus(), { signedOn: 0, lastError: /refused the sign-on with response code 91/ })
  host.networkCode = '00'
  await clock.advanceWithIo(200)
  await waitUntil('the link is up', () => link.isUp)
})

t.test('a link that stops without a sign-off is not logged as down', async (t) => {
  for (const [signsOff, expected] of [
    [true, 'issuer link down'],
    [false, 'unused issuer link closed'],
  ]) {
    const { link, log } = await startSignedOn(t)
    await link.stop({ signsOff })
    t.strictSame(
      log.lines.map((line) => JSON.parse(line).message),
      ['issuer link up', expected],
    )
  }
})

t.test('with signOn false, the host receives only echoes', async (t) => {
  const { host, link } = await startSignedOn(t, { signOn: false })
  await link.stop()
  t.same(
    host.received.map(({ message }) => message.fields[70]),
    ['301'],
  )
})

t.test('an echo is sent only when idle, and its timeout replaces the connection', async (t) => {
  const { host, link, clock, send } = await startSignedOn(t)
  await clock.advanceWithIo(4000)
  const outcome = send(buildRequest(1))
  const { respond, connection } = await host.waitForRequest(1)
  respond()
  await outcome
  await clock.advanceWithIo(4999)
  t.equal(host.listNetworkRequests('301').length, 0)
  await clock.advanceWithIo(1)
  t.equal(host.listNetworkRequests('301').length, 1)
  host.isUnresponsive = true
  await clock.advanceWithIo(7999)
  t.ok(link.isUp)
  host.isUnresponsive = false
  await clock.advanceWithIo(1)
  await connection.closed
  await clock.advanceWithIo(200)
  await waitUntil('the link is up', () => link.isUp)
  t.equal(host.listNetworkRequests('001').length, 2)
})

t.test('an echo timeout does not close a connection that still receives responses', async (t) => {
  const { host, clock, send } = await startSignedOn(t)
  host.isUnresponsive = true
  const [, early, slow] = [
    send(buildRequest(1), 100),
    send(buildRequest(2), 9000),
    send(buildRequest(3), 9000),
  ]
  await clock.advanceWithIo(101)
  ;(await host.waitForRequest(2)).respond()
  await early
  await clock.advanceWithIo(3000)
  ;(await host.waitForRequest(3)).respond()
  t.match(await slow, { kind: 'answered' })
})

t.test('while the store is down an idle link stays up, and echoes resume with it', async (t) => {
  const { host, clock, store, changes } = await startSignedOn(t)
  store.isDown = true
  await clock.advanceWithIo(30_000)
  store.isDown = false
  await clock.advanceWithIo(500)
  t.equal(host.listNetworkRequests('301').length, 1)
  t.same(changes, ['up closed'])
})

t.test("responds to the host's 0800s, and stops sending after its sign-off", async (t) => {
  const { host, link, clock, send, unmatched } = await startSignedOn(t)
  const [connection] = host.connections
  const sendHostRequest = async (code) => {
    const before = host.received.length
    connection.send(buildNetworkRequest(code))
    await waitUntil('the host receives a response', () => host.received.length > before)
    return host.received.at(-1).message
  }
  t.same(await sendHostRequest('301'), replyTo(buildNetworkRequest('301'), { 39: '00' }))
  t.match(await sendHostRequest('161'), { fields: { 39: '40' } }, 'a key change is not supported')
  const outcome = send(buildRequest(1))
  const { respond } = await host.waitForRequest(1)
  t.match(await sendHostRequest('002'), { fields: { 39: '00' } })
  t.equal(link.findOutage(), 'down')
  respond()
  t.match(await outcome, { kind: 'answered' }, 'a request in flight still gets its response')
  await sendHostRequest('001')
  t.ok(link.isUp, 'the host may sign on again')
  await sendHostRequest('002')
  await clock.advanceWithIo(5000)
  t.ok(link.isUp, 'otherwise the link signs on')
  t.same(unmatched, [])
})

t.test('reconnects indefinitely, with exponential backoff', async (t) => {
  const attemptsAtMs = []
  let isReachable = false
  let clock: ManualClock | undefined
  const connect = async (...parameters) => {
    attemptsAtMs.push(clock?.monotonicMs() ?? 0)
    if (!isReachable) throw new Error('connect ECONNREFUSED')
    return systemNetwork.connect(...parameters)
  }
  const { link, ...scenario } = startLink(t, [await startHost(t)], {}, { connect })
  clock = scenario.clock
  await clock.advanceWithIo(120_000)
  t.match(link.getStatus().lastError, /ECONNREFUSED; check `host`/)
  const gaps = attemptsAtMs.slice(1).map((atMs, index) => atMs - attemptsAtMs[index])
  t.same([gaps[0], gaps.at(-1)], [100, 5000])
  t.ok(gaps.every((gap, index) => gap <= (attemptsAtMs[index] < 5000 ? 1000 : 5000)))
  isReachable = true
  await clock.advanceWithIo(5000)
  await waitUntil('the link is up', () => link.isUp)
})

t.test('fails over in order, and fails back without losing a request', async (t) => {
  const hosts = [await startHost(t), await startHost(t), await startHost(t)]
  const [first, second, third] = hosts
  const { link, clock, send } = startLink(t, hosts, { connections: 2 })
  const isAt = ({ address }) =>
    link.getStatus().signedOn === 2 && link.getStatus().address === formatAddress(address)
  await waitUntil('the first address is active', () => isAt(first))
  await first.stop()
  await clock.advanceWithIo(200)
  await waitUntil('the second address is active', () => isAt(second))
  const outcome = send(buildRequest(1), 9000)
  const { respond } = await second.waitForRequest(1)
  const returned = await startHost(t, { address: first.address })
  await clock.advanceWithIo(2000)
  await waitUntil('the first address is active again', () => isAt(returned))
  send(buildRequest(2))
  await returned.waitForRequest(2)
  respond()
  t.match(await outcome, { kind: 'answered' })
  await waitUntil('both connections sign off', () => second.listNetworkRequests('002').length === 2)
  t.equal(third.received.length, 0)
})

t.test('an address with a connect or sign-on timeout is skipped', async (t) => {
  const hosts = [await startHost(t), await startHost(t), await startHost(t)]
  hosts[1].isUnresponsive = true
  const connect = async (address, options) => {
    if (address !== hosts[0].address) return systemNetwork.connect(address, options)
    await once(options.signal, 'abort')
    throw options.signal.reason
  }
  const { link, clock, log } = startLink(t, hosts, {}, { connect })
  await clock.advanceWithIo(6000)
  await waitUntil('the link is up', () => link.isUp)
  t.equal(link.getStatus().address, formatAddress(hosts[2].address))
  t.match(log.text(), /no connection in 3000 ms.*\n.*no response to the sign-on in 3000 ms; check `dialect`/)
})

const buildWire = (framing) => ({ ...wire, framing: { ...wire.framing, ...framing } })

for (const [difference, hostWire, advice, fields] of [
  ['dialect', { ...wire, dialect: loadDialect('iso87-ebcdic') }, 'iso87-ebcdic would read it'],
  ['ASCII length', buildWire({ length: 'ascii4' }), 'length: ascii4, includesLength: false'],
  ['BCD length', buildWire({ length: 'bcd2' }), 'length: bcd2, includesLength: false'],
  ['includesLength', buildWire({ includesLength: true }), 'length: binary2, includesLength: true'],
  ['TPDU', buildWire({ tpdu: '6000010002' }), '`tpdu`'],
  ['DE7', wire, 'take 7 out of `matchFields`', { 7: '0101000000' }],
]) {
  t.test(`a ${difference} mismatch is reported in the log and the status`, async (t) => {
    const onMessage = (message, _sendResponse, connection) =>
      connection.write(frameMessage(hostWire, replyTo(message, { 39: '00', ...fields })))
    const { link, clock, log } = startLink(t, [await startHost(t, { onMessage })])
    await clock.advanceWithIo(3000)
    t.match(link.getStatus(), { signedOn: 0, lastError: advice })
    t.match(log.text(), advice)
  })
}

t.test('mutual TLS, and a host that is not trusted', async (t) => {
  const { ca, server, client } = await createCertificates()
  const host = await startHost(t, { tls: { ca, ...server } })
  const { link, send } = startLink(t, [host], { tls: { ca, ...client } })
  await waitUntil('the link is up', () => link.isUp)
  const outcome = send(buildRequest(1))
  ;(await host.waitForRequest(1)).respond()
  t.match(await outcome, { kind: 'answered' })
  for (const [tls, advice] of [
    [client, /certificate/],
    [{ ca }, /certificate required/],
    [undefined, /`tls`/],
  ]) {
    const refused = startLink(t, [host], { tls }).link
    await waitUntil('the link reports an error', () => refused.getStatus().lastError)
    t.match(refused.getStatus(), { signedOn: 0, lastError: advice })
  }
})

t.test('stop waits for requests in flight, signs off, and leaves no timer', async (t) => {
  const { host, link, clock, send } = await startSignedOn(t, { connections: 2 })
  const outcome = send(buildRequest(1))
  const { respond } = await host.waitForRequest(1)
  const stopped = link.stop()
  t.same(await send(buildRequest(2)), { kind: 'notWritten', reason: 'down' })
  await waitUntil('the idle connection signs off', () => host.listNetworkRequests('002').length === 1)
  respond()
  await stopped
  t.match(await outcome, { kind: 'answered' })
  t.same(
    [host.listNetworkRequests('002').length, clock.pendingTimers, link.getStatus().lastError],
    [2, 0, null],
  )
})

t.test(
  'stop waits at most 2 s for an unresponsive host, and does not wait for an unreachable one',
  async (t) => {
    const { host, link, clock, send } = await startSignedOn(t)
    host.isUnresponsive = true
    const outcome = send(buildRequest(1), 60_000)
    await host.waitForRequest(1)
    await Promise.all([link.stop(), clock.advanceWithIo(2000)])
    t.same(await outcome, { kind: 'unknown', reason: 'disconnected' })
    t.same([host.listNetworkRequests('002').length, clock.pendingTimers], [1, 0])
    await host.stop()
    const [connecting, waiting] = [startLink(t, [host]), startLink(t, [host])]
    await connecting.link.stop()
    await waitUntil('the link reports an error', () => waiting.link.getStatus().lastError)
    await waiting.link.stop()
    t.same([connecting.clock.pendingTimers, waiting.clock.pendingTimers], [0, 0])
  },
)
