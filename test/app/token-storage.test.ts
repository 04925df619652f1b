import { dirname, join } from 'node:path'
import t from 'tap'
import { createBackup } from '../../src/app/backup/backup.ts'
import { restoreBackup } from '../../src/app/backup/restore.ts'
import { rotateKeyFile } from '../../src/app/rotate-key-file.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { deleteStore } from '../store/support.ts'
import { pan, startScenario } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

const createToken = async (shop) =>
  (await shop.post('/v1/tokens', { credencial: { pan, vencimiento: '2812' } })).body.idToken

const deleteToken = ({ shop, gateway }, id) =>
  gateway.payments.deleteToken(gateway.payments.authenticate(shop.apiKey), id)

const getPaymentStatus = async (shop, token) => (await shop.pay({ credencial: { token } })).status

async function writeBackup({ config }, name) {
  const path = join(dirname(config.path), name)
  await createBackup(config, path)
  return path
}

async function restoreAndStart(scenario, path, { isStoreLost = false } = {}) {
  await scenario.daemon.stop()
  if (isStoreLost) await deleteStore(scenario.config)
  await restoreBackup(scenario.config, path)
  await scenario.start()
}

t.test('a restore keeps tokens, and a deletion in either store is final', async (t) => {
  const scenario = await startScenario(t)
  const { shop } = scenario
  await scenario.closeAdminStore()
  const [kept, deletedInBackup, deletedInStore] = await Promise.all([0, 1, 2].map(() => createToken(shop)))
  const raiseVersion = async (id) => {
    const name = recordTypes.token.formatName(id)
    for (const _ of [0, 1])
      await scenario.gateway.store.transact({ records: [name] }, (rows) => ({ records: [rows.record(name)] }))
  }
  const older = await writeBackup(scenario, 'older.backup')
  await deleteToken(scenario, deletedInBackup)
  await raiseVersion(deletedInStore)
  const newer = await writeBackup(scenario, 'newer.backup')

  // The two histories diverge, and each deletion has a lower version than the other history's token.
  await restoreAndStart(scenario, older, { isStoreLost: true })
  t.equal(await getPaymentStatus(shop, kept), 200)
  await raiseVersion(deletedInBackup)
  await deleteToken(scenario, deletedInStore)
  const createdLater = await createToken(shop)
  for (const path of [newer, older]) {
    await restoreAndStart(scenario, path)
    const tokens = [kept, createdLater, deletedInBackup, deletedInStore]
    t.strictSame(
      await Promise.all(tokens.map((token) => getPaymentStatus(shop, token))),
      [200, 200, 404, 404],
    )
  }
})

t.test('a key rotation re-encrypts every token, and no deleted one', async (t) => {
  const scenario = await startScenario(t)
  const { shop, config } = scenario
  const tokens = await Promise.all(Array.from({ length: 260 }, () => createToken(shop)))
  await deleteToken(scenario, tokens[0])
  await rotateKeyFile(config)
  const listGenerations = async () =>
    (await scenario.gateway.store.queries.listRecords(recordTypes.token.prefix)).map(
      ({ value }) => value.encryptedCard?.[0],
    )
  await waitUntil('no token has generation 0', async () => !(await listGenerations()).includes('0'))
  t.equal((await listGenerations()).filter((generation) => generation === '1').length, 259)

  await scenario.daemon.stop()
  await scenario.start()
  t.strictSame([await getPaymentStatus(shop, tokens[0]), await getPaymentStatus(shop, tokens[1])], [404, 200])
})
