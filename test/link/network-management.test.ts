import t from 'tap'
import { replyTo } from '../../src/iso/message.ts'
import { FramedConnection } from '../../src/iso/transport/framed-connection.ts'
import { formatAddress, systemNetwork } from '../../src/runtime/network.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startHost, startLink, startSignedOn, wire } from './scenario.ts'

const minEchoIntervalMs = 300_000

t.test('minEchoIntervalMs limits echoes on connecting, after a timeout and when idle', async (t) => {
  const { host, link, clock, send } = await startSignedOn(t, {
    connections: 4,
    signOn: false,
    minEchoIntervalMs,
  })
  const countEchoes = () => host.listNetworkRequests('301').length
  t.equal(countEchoes(), 1, 'for four connections')
  const outcome = send(buildRequest(1))
  await clock.advanceWithIo(2500)
  t.match(await outcome, { reason: 'timeout' })
  for (const connection of host.connections) connection.destroy()
  await clock.advanceWithIo(minEchoIntervalMs - 2501)
  t.same([countEchoes(), link.getStatus().signedOn], [1, 4])
  await clock.advanceWithIo(1)
  t.equal(countEchoes(), 2)
  await clock.advanceWithIo(3 * minEchoIntervalMs)
  t.equal(countEchoes(), 5)
  t.equal(
    new Set(host.listNetworkRequests('301').map(({ connection }) => connection)).size,
    5,
    'each connection in turn',
  )
})

t.test('with neither sign-on nor echo, the host receives only payments', async (t) => {
  const { host, link, clock, send } = await startSignedOn(t, { signOn: false, echo: false })
  send(buildRequest(1))
  await clock.advanceWithIo(60_000)
  const outcome = send(buildRequest(2))
  ;(await host.waitForRequest(2)).respond()
  t.match(await outcome, { kind: 'answered' })
  await link.stop()
  t.same(
    host.received.map(({ message }) => message.mti),
    ['0100', '0100'],
  )
  t.equal(clock.pendingTimers, 0)
})

t.test('without echoes, consecutive timeouts replace the connection', async (t) => {
  const { host, link, clock, send } = await startSignedOn(t, { signOn: false, echo: false })
  for (const stan of [1, 2, 3]) send(buildRequest(stan, '0400'))
  const { connection } = await host.waitForRequest(3)
  await clock.advanceWithIo(2500)
  await connection.closed
  t.match(link.getStatus().lastError, 'no response to 3 consecutive requests')
  await clock.advanceWithIo(200)
  await waitUntil('the link is up', () => link.isUp)
})

t.test('with signOn host, an overdue sign-on is reported, and fails over if it can', async (t) => {
  const hosts = [await startHost(t), await startHost(t)]
  const { link, clock, log } = startLink(t, hosts, { signOn: 'host' })
  await clock.advanceWithIo(6000)
  t.match(link.getStatus(), {
    signedOn: 0,
    lastError: `${hosts[1].address.port}: no sign-on from the host in 3000 ms`,
  })
  t.match(log.text(), `${hosts[0].address.port}: no sign-on`)
  t.same(
    hosts.flatMap(({ received }) => received),
    [],
  )
})

for (const signOn of [true, 'host']) {
  t.test(`with listen and signOn ${signOn}, the host's sign-on brings the link up`, async (t) => {
    const { link, clock, send } = startLink(t, [], { listen: { host: '127.0.0.1', port: 0 }, signOn })
    const address = await link.listen()
    t.match(link.getStatus(), {
      listenAddress: formatAddress(address),
      lastError: /waiting for the host to connect/,
    })
    const received = []
    const host = new FramedConnection(await systemNetwork.connect(address), {
      clock,
      wire,
      onMessage(message, sendResponse) {
        received.push(message.mti)
        if (message.mti === '0100') sendResponse(replyTo(message, { 39: '00' }))
      },
    })
    await clock.advanceWithIo(0)
    t.same(await send(buildRequest(1)), { kind: 'notWritten', reason: 'down' })
    host.send({ mti: '0800', fields: { 11: '777777', 70: '001' } })
    await waitUntil('the link is up', () => link.isUp)
    t.match(await send(buildRequest(2)), { kind: 'answered' })
    t.same(received, [...(signOn === true ? ['0800'] : []), '0810', '0100'])
    await Promise.all([link.stop(), clock.advanceWithIo(2000)])
    await t.rejects(systemNetwork.connect(address), { code: 'ECONNREFUSED' })
  })
}
