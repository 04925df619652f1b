import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { readStatus } from '../../src/admin/status.ts'
import { loadConfig } from '../../src/config/load-config.ts'
import { resolveIssuerSettings } from '../../src/config/resolve-issuers.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { createCertificates } from '../support/certificates.ts'
import { startScenario, writeConfig } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

const listening = { host: undefined, port: undefined, listen: { port: 0 } }
const { ca, server, client } = await createCertificates()
const directory = t.testdir()
const serverTls = {}
for (const [name, pem] of Object.entries({ ca, ...server })) {
  serverTls[name] = join(directory, name)
  writeFileSync(serverTls[name], pem)
}

async function assertPaysAndReverses(t, { shop, waitForState }) {
  const approved = await shop.pay()
  t.match(approved.body, { estado: 'APROBADA' })
  await shop.reverse(approved)
  await waitForState(approved, 'REVERSADA')
}

for (const [description, issuer, signOn, tls] of [
  ['the gateway signs on', {}, false],
  ['both sides sign on', {}, true],
  ['the host signs on, over mutual TLS', { signOn: 'host', tls: serverTls }, true, { ca, ...client }],
]) {
  t.test(`a host connects to the gateway, and ${description}`, async (t) => {
    const scenario = await startScenario(t, { issuer: { ...listening, ...issuer }, linked: false })
    const getReadyStatus = async () => (await fetch(`${scenario.url()}/ready`)).status
    t.equal(await getReadyStatus(), 503)
    const [{ port }] = scenario.daemon.addresses.issuers
    const host = await startSimulator({ connect: { host: '127.0.0.1', port, signOn }, tls })
    t.teardown(() => host.stop())
    await waitUntil('the node is ready', async () => (await getReadyStatus()) === 200)
    await assertPaysAndReverses(t, scenario)
  })
}

for (const [settings, expected] of [
  [{ allow: ['192.0.2.1'], tls: serverTls }, /not in `allow`/],
  [{ tls: { ...serverTls, peerNames: ['another-host'] } }, /does not match tls.peerNames/],
]) {
  t.test(`a peer is rejected: ${expected.source}`, async (t) => {
    const { daemon, logs } = await startScenario(t, { issuer: { ...listening, ...settings }, linked: false })
    const host = await startSimulator({
      connect: { host: '127.0.0.1', port: daemon.addresses.issuers[0].port },
      tls: { ca, ...client },
    })
    t.teardown(() => host.stop())
    const line = await waitUntil('the rejection is logged', () =>
      logs.find(({ msg }) => msg === 'issuer connection refused'),
    )
    t.match(line.problem, expected)
    t.notOk(daemon.gateway.isReady)
  })
}

for (const [description, settings] of Object.entries({
  'BASE24 framing': {
    framing: { header: '49534F303235303030303737', headerFormat: 'echoed', trailer: '03' },
  },
  'Visa framing': {
    framing: { uncountedHeader: '0000', header: '160102'.padEnd(44, '0'), headerFormat: 'visa' },
  },
  'the RRN as the key': { matchKey: [37] },
  'the STAN and terminal as the key': { matchKey: [11, 41] },
  'no network management': { signOn: false, echo: false },
})) {
  t.test(`a payment is approved and reversed with ${description}`, async (t) => {
    await assertPaysAndReverses(
      t,
      await startScenario(t, { issuer: settings, simulator: { framing: settings.framing } }),
    )
  })
}

t.test('invalid settings name the key and the fix', async (t) => {
  const remote = { ...listening, listen: { host: '0.0.0.0', port: 0 } }
  for (const [settings, expected, acquirers] of [
    [{ host: undefined }, /host is missing.*or listen/],
    [{ listen: { port: 0 } }, /host does not apply with listen/],
    [{ allow: ['192.0.2.1'] }, /allow applies only with listen/],
    [remote, /needs mutual TLS .* or an allow list/],
    [{ ...remote, allow: ['192.0.2.1'] }, /explicit acquirerId and purchaseMti/],
    [{ ...listening, tls: { ca: serverTls.ca } }, /tls needs cert and key/],
    [
      { ...listening, tls: serverTls },
      /for issuer main, and the certificates of client bank/,
      [{ client: 'bank', port: 0, tls: serverTls }],
    ],
    [{ signOn: 'both' }, /signOn must be true or false, or host/],
    [{ matchKey: [41] }, /matchKey must include 11 or 37/],
    [{ framing: { headerFormat: 'visa' } }, /framing.headerFormat is visa, which needs a header/],
  ]) {
    const issuer = { name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry', ...settings }
    const path = await writeConfig(t, { issuers: [issuer], acquirers, postgres: undefined })
    t.throws(() => resolveIssuerSettings(loadConfig(path)), expected)
  }
})

t.test('status reports a host that connects as down only if no node has its connection', async (t) => {
  const { store } = (await startScenario(t, { issuer: listening, linked: false })).gateway
  const listLinkWarnings = async () =>
    (await readStatus(store, ['main'])).needsAttention.filter((warning) => warning.includes('The link'))
  const warning = await waitUntil('the first heartbeat is stored', async () => (await listLinkWarnings())[0])
  t.match(warning, /waiting for the host to connect to 127.0.0.1/)
  await store.transact({}, (_rows, atMs) => {
    const value = {
      name: 'other',
      atMs,
      keyGeneration: 1,
      links: [{ name: 'main', signedOn: 1, circuit: 'closed' }],
    }
    return { result: undefined, records: [{ name: recordTypes.heartbeat.formatName('other'), value }] }
  })
  t.same(await listLinkWarnings(), [])
})
