import t from 'tap'
import { readAuditLog } from '../../src/store/audit-log.ts'
import { buildMacSettings, hasValidMac, keys, startSecureScenario } from '../payment-security/support.ts'
import { startServeProcess } from '../support/cli.ts'
import { createMerchant } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

const initialKey = keys['bank-mac'].hex
const echoTimeoutMs = 1000
/** `echoTimeoutMs` and the delay of a retry. */
const leaseMs = echoTimeoutMs + 5000

t.test('two nodes request keys one at a time, and both use the latest', async (t) => {
  const scenario = await startSecureScenario(t, {
    issuer: {
      echoTimeoutMs,
      mac: buildMacSettings('bank-mac'),
      keyExchange: { kek: 'bank-zmk', target: 'mac', requestAtSignOn: true },
    },
    simulator: {
      mac: buildMacSettings(initialKey),
      keyExchange: { kek: keys['bank-zmk'].hex, target: 'mac' },
    },
  })
  const listKeyRequests = () =>
    scenario.simulator.messages({ mti: '0800' }).filter(({ fields }) => fields[70] === '101')
  const listKeyChanges = async () =>
    (await readAuditLog(scenario.gateway.store, 100)).filter(({ action }) => action === 'key exchange')
  const other = await startServeProcess(t, scenario.configPath)
  await other.waitUntilReady()
  const otherShop = createMerchant(() => other.addresses.http, scenario.credentials.apiKey)
  const received = scenario.recordRequests()
  t.equal((await otherShop.pay()).body.resultado, 'APROBADA', 'a node that waits for the lease still pays')

  await waitUntil('each node has requested a key', async () => (await listKeyChanges()).length === 2)
  const [second, first] = await listKeyChanges()
  t.equal(listKeyRequests().length, 2)
  t.equal(second.details.previousKcv, first.details.kcv)
  t.ok(
    Date.parse(second.at) - Date.parse(first.at) >= leaseMs - echoTimeoutMs,
    "the second request follows the first one's lease",
  )
  for (const shop of [scenario.shop, otherShop]) t.equal((await shop.pay()).body.resultado, 'APROBADA')
  t.notOk(received.some((message) => hasValidMac(message, initialKey)))
})
