import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { connect } from 'node:tls'
import t from 'tap'
import { beginRotation, finishRotation } from '../../src/app/rotate-key-file.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { buildRequest, connectAcquirer } from '../acquirer/support.ts'
import { createCertificates, createPemWriter } from '../support/certificates.ts'
import { runCli, startServeProcess } from '../support/cli.ts'
import { createMerchant, startScenario } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

function editConfig({ configPath }, edit) {
  const config = JSON.parse(readFileSync(configPath, 'utf8'))
  edit(config)
  writeFileSync(configPath, JSON.stringify(config))
}

function reloadWith(scenario, edit) {
  editConfig(scenario, edit)
  return scenario.daemon.reload()
}

async function startOtherHost(t) {
  const simulator = await startSimulator()
  t.teardown(() => simulator.stop())
  return simulator
}

t.test('a profile change applies at once, over the same connections', async (t) => {
  const scenario = await startScenario(t)
  const { link } = scenario.gateway.issuers[0]
  const messages = { purchase: { fields: { 22: '812' } } }
  t.equal(await reloadWith(scenario, ({ issuers }) => Object.assign(issuers[0], { messages })), null)
  t.equal((await scenario.shop.pay()).body.estado, 'APROBADA')
  t.equal(scenario.simulator.messages({ mti: '0100' })[0].fields[22], '812')
  t.equal(scenario.gateway.issuers[0].link, link)

  scenario.simulator.emit('91', { applied: true })
  await scenario.waitForState(await scenario.shop.pay(), 'REVERSADA')
})

t.test("a reload that adds response.rrn accepts the host's RRN", async (t) => {
  const scenario = await startScenario(t, { simulator: { assignRrn: true } })
  const response = { rrn: '{37}' }
  t.equal(await reloadWith(scenario, ({ issuers }) => Object.assign(issuers[0], { response })), null)
  const { body } = await scenario.shop.pay()
  t.has(body, { estado: 'APROBADA', rrnEmisor: scenario.simulator.operations()[0].rrn })
})

t.test('masterKeyFile may name the new key of a rotation, and no other key', async (t) => {
  const scenario = await startScenario(t)
  const masterKeyFile = join(dirname(scenario.configPath), 'new.key')
  const oldConfig = scenario.config
  writeFileSync(masterKeyFile, 'cd'.repeat(32))
  t.match(
    await reloadWith(scenario, (config) => Object.assign(config, { masterKeyFile })),
    /wrong master key/,
  )
  await beginRotation(oldConfig, masterKeyFile)
  t.equal(await scenario.daemon.reload(), null)
  await finishRotation({ ...oldConfig, masterKeyFile })
  await waitUntil('the new generation is loaded', () => scenario.gateway.keyring.generation === 1)
})

t.test('a replaced link drains, and does not sign off', async (t) => {
  const scenario = await startScenario(t, { client: { deadlineMs: 30_000 } })
  const otherHost = await startOtherHost(t)
  const { link } = scenario.gateway.issuers[0]
  const release = scenario.holdRequests('0100')
  const inFlight = scenario.shop.pay()
  await scenario.simulator.receives({ mti: '0100' })

  t.equal(
    await reloadWith(scenario, ({ issuers }) => Object.assign(issuers[0], { port: otherHost.port })),
    null,
  )
  t.equal((await scenario.shop.pay()).body.estado, 'APROBADA')
  t.equal(otherHost.messages({ mti: '0100' }).length, 1)
  t.ok(link.isUp)
  release()
  t.equal((await inFlight).body.estado, 'APROBADA')
  await waitUntil('the old link is closed', () => !link.isUp)
  t.notOk(scenario.simulator.messages({ mti: '0800' }).some(({ fields }) => fields[70] === '002'))
})

t.test('no payment fails during repeated reloads', async (t) => {
  const scenario = await startScenario(t, { client: { deadlineMs: 30_000 } })
  const states = []
  let isReloading = true
  const callers = Array.from({ length: 8 }, async () => {
    while (isReloading) states.push((await scenario.shop.pay({ monto: '1.00' })).body.estado)
  })
  for (const connections of [2, 3, 1, 2]) {
    t.equal(await reloadWith(scenario, ({ issuers }) => Object.assign(issuers[0], { connections })), null)
    const count = states.length
    await waitUntil('more payments are complete', () => states.length > count + 8)
  }
  isReloading = false
  await Promise.all(callers)
  t.strictSame([...new Set(states)], ['APROBADA'])
})

t.test('a file that cannot be applied changes nothing, and the result says why', async (t) => {
  const scenario = await startScenario(t, {
    issuer: { confirm: 'statement', connectTimeoutMs: 200, echoTimeoutMs: 1000 },
  })
  const closedHost = await startSimulator()
  const closedPort = closedHost.port
  await closedHost.stop()
  scenario.simulator.emit('91', { applied: true })
  await scenario.shop.pay()
  const original = readFileSync(scenario.configPath)
  const [issuer] = scenario.gateway.issuers
  const cases = [
    [({ issuers }) => Object.assign(issuers[0], { quietMS: 1 }), /issuers\[0\]\.quietMS is not a setting/],
    [({ issuers }) => Object.assign(issuers[0], { name: 'other' }), /pending reversals for issuer "main"/],
    [({ issuers }) => Object.assign(issuers[0], { port: closedPort }), /main cannot sign on.*ECONNREFUSED/],
    [(config) => Object.assign(config, { dataDir: 'other' }), /dataDir has changed, which needs a restart/],
    [(config) => Object.assign(config, { acquirers: [{ client: 'nobody', port: 0 }] }), /is no client yet/],
  ]
  for (const [edit, expected] of cases) {
    t.match(await reloadWith(scenario, edit), expected)
    t.equal(scenario.gateway.issuers[0], issuer)
    writeFileSync(scenario.configPath, original)
  }
  t.equal((await scenario.shop.pay()).body.estado, 'APROBADA')
})

t.test('a removed issuer still reverses the payment that was in flight', async (t) => {
  const scenario = await startScenario(t, { client: { deadlineMs: 30_000 } })
  const otherHost = await startOtherHost(t)
  const { link } = scenario.gateway.issuers[0]
  const release = scenario.holdRequests('0100')
  scenario.simulator.emit('91', { applied: true })
  const inFlight = scenario.shop.pay()
  await scenario.simulator.receives({ mti: '0100' })
  t.equal(
    await reloadWith(scenario, ({ issuers }) =>
      Object.assign(issuers[0], { name: 'other', port: otherHost.port }),
    ),
    null,
  )
  release()
  t.equal((await inFlight).body.resultado, 'INDETERMINADA')
  await scenario.waitForState(await inFlight, 'REVERSADA')
  await waitUntil('the removed link is closed', () => !link.isUp)
})

t.test('listeners are added, kept, restricted and removed', async (t) => {
  const scenario = await startScenario(t)
  const setListeners = (...acquirers) =>
    reloadWith(scenario, (config) => Object.assign(config, { acquirers }))
  await setListeners({ client: 'shop', port: 0 })
  const [{ port }] = scenario.logs.find(({ msg }) => msg === 'configuration reloaded').acquirers
  const bank = await connectAcquirer(t, port)
  t.equal(await bank.sendForCode(buildRequest()), '00')

  await setListeners({ client: 'shop', port: 0, deadlineMs: 5000, allow: ['127.0.0.1'] })
  t.equal(await bank.sendForCode(buildRequest()), '00', 'an allowed connection stays open')
  await setListeners({ client: 'shop', port: 0, allow: ['192.0.2.1'] })
  await bank.connection.closed
  await setListeners()
  await t.rejects(connectAcquirer(t, port), /ECONNREFUSED/)
})

t.test('renewed certificates serve later connections', async (t) => {
  const [first, second] = [await createCertificates('First'), await createCertificates('Second')]
  const writePem = createPemWriter(t)
  const tls = { cert: writePem(first.server.cert), key: writePem(first.server.key) }
  const scenario = await startScenario(t, { config: { http: { port: 0, tls } } })
  await reloadWith(scenario, (config) =>
    Object.assign(config, { acquirers: [{ client: 'shop', port: 0, tls }] }),
  )
  const [{ port }] = scenario.daemon.addresses.acquirers
  const bank = await connectAcquirer(t, port, { tls: { ca: first.ca } })

  writeFileSync(tls.cert, second.server.cert)
  writeFileSync(tls.key, second.server.key)
  t.equal(await scenario.daemon.reload(), null)
  for (const securePort of [port, Number(new URL(scenario.url()).port)]) {
    const socket = connect({ host: '127.0.0.1', port: securePort, ca: second.ca })
    await t.resolves(once(socket, 'secureConnect'))
    socket.destroy()
  }
  t.equal(await bank.sendForCode(buildRequest()), '00')
})

t.test('SIGHUP and the reload command apply the file, with a payment in flight', async (t) => {
  const scenario = await startScenario(t, { client: { deadlineMs: 30_000 } })
  await scenario.daemon.stop()
  const runReload = () => runCli(['reload', '--config', scenario.configPath])
  t.match(await runReload(), { code: 1, stderr: /no node is running/ })
  const daemon = await startServeProcess(t, scenario.configPath)
  await daemon.waitUntilReady()
  const release = scenario.holdRequests('0100')
  const response = createMerchant(() => daemon.addresses.http, scenario.credentials.apiKey).pay()
  await scenario.simulator.receives({ mti: '0100' })
  editConfig(scenario, ({ issuers }) => Object.assign(issuers[0], { connections: 2 }))
  daemon.process.kill('SIGHUP')
  await daemon.waitForLine(/configuration reloaded/)
  t.match(await runReload(), { code: 0, stdout: /reloaded its configuration/ })
  editConfig(scenario, (config) => Object.assign(config, { cardRetentionDays: 1 }))
  t.match(await runReload(), { code: 1, stdout: /cardRetentionDays has changed/ })
  release()
  t.equal((await response).body.estado, 'APROBADA')
})
