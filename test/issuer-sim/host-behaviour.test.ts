import { join } from 'node:path'
import t from 'tap'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { createCertificates } from '../support/certificates.ts'
import {
  buildCapture,
  buildEcho,
  buildInquiry,
  buildMessage,
  buildPreauthorization,
  buildPurchase,
  buildReversal,
  getRrn,
  listenAsGateway,
  loadWire,
  startTestSimulator,
} from './support.ts'

t.test(
  "with assignRrn, responses and statements have the host's RRN, and either RRN finds the operation",
  async (t) => {
    const { sim, client } = await startTestSimulator(t, { assignRrn: true })
    const sale = buildPurchase(100)
    const hostRrn = getRrn(await client.sendRequest(sale))
    t.equal(hostRrn, '999900000001')
    t.equal(getRrn(await client.sendRequest(sale)), hostRrn, 'a retransmission is the same operation')
    t.equal(getRrn(await client.sendRequest(buildInquiry(sale))), hostRrn)
    t.match(sim.statement(), `${hostRrn},2.00,928`)
    t.notMatch(sim.statement(), getRrn(sale))
    t.match(sim.operations(), [{ rrn: hostRrn, requestRrn: getRrn(sale) }])
    for (const rrn of [hostRrn, getRrn(sale)]) {
      t.same([sim.standing(rrn), sim.messages({ rrn }).length], [200, 3])
    }
    t.match(await client.sendRequest(buildReversal(sale, { 90: undefined })), {
      fields: { 37: hostRrn, 39: '00' },
    })
    t.equal(sim.standing(hostRrn), 0)
  },
)

t.test("a follow-up references its original by the host's RRN, after a restart too", async (t) => {
  const options = { assignRrn: true, bookFile: join(t.testdir(), 'ledger.db') }
  const firstRun = await startTestSimulator(t, options)
  const preauthorization = buildPreauthorization(1000)
  const hostRrn = getRrn(await firstRun.client.sendRequest(preauthorization))
  await firstRun.sim.stop()

  const { sim, client } = await startTestSimulator(t, options)
  const capture = buildCapture(preauthorization, 700, { 37: hostRrn, 90: undefined })
  const captureRrn = getRrn(await client.sendRequest(capture))
  t.match(sim.operations({ rrn: captureRrn }), [{ kind: 'capture', originalRrn: hostRrn }])
  t.same([sim.standing(hostRrn), sim.standing(captureRrn)], [0, 700])
  await client.sendRequest(buildReversal(capture, { 37: captureRrn, 90: undefined }))
  t.same([sim.standing(hostRrn), sim.standing(captureRrn)], [1000, 0])
})

t.test("with reverseByStan, a reversal needs its original's STAN", async (t) => {
  const { sim, client } = await startTestSimulator(t, { reverseByStan: true })
  for (const fields of [{}, { 90: undefined }, { 37: '629399999999', 90: undefined }]) {
    const sale = buildPurchase(100)
    await client.sendRequest(sale)
    t.equal(await client.getResponseCode(buildReversal(sale, fields)), '25')
    t.equal((await client.sendRequest(buildInquiry(sale))).fields[4], '000000000100')
    t.equal(await client.getResponseCode(buildReversal(sale, { ...fields, 11: sale.fields[11] })), '00')
    t.equal(sim.standing(getRrn(sale)), 0)
  }
})

t.test('with networkByDe3, network management needs DE3 and no DE70', async (t) => {
  const { client } = await startTestSimulator(t, { networkByDe3: true })
  t.match(await client.sendRequest(buildMessage('0800', { 3: '990000' })), {
    fields: { 3: '990000', 39: '00' },
  })
  for (const fields of [{}, { 70: '301' }, { 3: '990000', 70: '301' }]) {
    t.equal(await client.getResponseCode(buildMessage('0800', fields)), '30')
  }
})

t.test(
  'with connect, the simulator retries until the gateway listens, and reconnects after a drop',
  async (t) => {
    const { address, close } = await listenAsGateway(t)
    await close()
    const failure = Promise.withResolvers()
    await using sim = await startSimulator({
      connect: address,
      log: { ...silentLogger, warn: failure.resolve },
    })
    t.equal(sim.port, 0)
    t.match(await failure.promise, { problem: /ECONNREFUSED/ })

    const { acceptClient } = await listenAsGateway(t, { port: address.port })
    const sale = buildPurchase(100)
    sim.emit('drop', { applied: true })
    t.equal(await (await acceptClient()).sendRequest(sale), 'closed')
    t.equal(sim.standing(getRrn(sale)), 100)
    const client = await acceptClient()
    t.equal(await client.getResponseCode(buildReversal(sale)), '00')
    t.equal(sim.standing(getRrn(sale)), 0)
    await sim.stop()
    t.equal(await client.readMessage(), 'closed')
  },
)

t.test('a delayed response does not delay the reconnection', async (t) => {
  const { address, acceptClient } = await listenAsGateway(t)
  await using sim = await startSimulator({ connect: address, delayMs: 3_600_000 })
  const client = await acceptClient()
  client.connection.send(buildPurchase(1))
  await sim.receives()
  client.connection.close()
  t.equal(await (await acceptClient()).getResponseCode(buildEcho()), '00')
})

for (const [dialect, mti, fields] of [
  ['iso87-ascii', '0800', { 70: '001' }],
  ['iso93-bcd', '1804', { 12: /^\d{12}$/, 24: '801' }],
]) {
  t.test(`${dialect}: with signOn, each connection starts with a sign-on`, async (t) => {
    const { address, acceptClient } = await listenAsGateway(t, { wire: loadWire(dialect) })
    await using _sim = await startSimulator({ dialect, connect: { ...address, signOn: true } })
    for (const stan of ['000001', '000002']) {
      const client = await acceptClient()
      t.match(await client.readMessage(), { mti, fields: { ...fields, 11: stan } })
      client.connection.destroy()
    }
  })
}

t.test('connect uses the TLS options', async (t) => {
  const certificates = await createCertificates()
  const { address, acceptClient } = await listenAsGateway(t, {
    tls: { ...certificates.server, ca: certificates.ca },
  })
  await using _sim = await startSimulator({
    connect: address,
    tls: { ...certificates.client, ca: certificates.ca },
  })
  t.equal(await (await acceptClient()).getResponseCode(buildPurchase(1)), '00')
})

t.test('an invalid connect address fails at startup', async (t) => {
  await t.rejects(startSimulator({ connect: { host: '127.0.0.1', port: 70_000 } }), /from 1 to 65535/)
})
