import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { listKeys } from '../../src/payment-security/key-store.ts'
import {
  buildMacSettings,
  computeKcv,
  encryptTdes,
  keys,
  startSecureScenario,
  xorHex,
} from '../payment-security/support.ts'
import { runCli } from '../support/cli.ts'
import { writeConfig } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

t.setTimeout(120_000)

const macKey = '2315208C9110AD402315208C9110AD41'

t.test(
  'imports, replaces, lists, restores and deletes keys, and never shows one',
  { timeout: 120_000 },
  async (t) => {
    const scenario = await startSecureScenario(t, {
      issuer: { mac: buildMacSettings('bank-mac') },
      simulator: { mac: buildMacSettings(macKey) },
      client: { deadlineMs: 1000 },
    })
    const outputs = []
    async function runCommand(commandLine, input) {
      const result = await runCli([...commandLine.split(' '), '--config', scenario.configPath], { input })
      outputs.push(result.stdout, result.stderr)
      return result
    }
    const importKey = (argumentText, input) =>
      runCommand(`key import ${argumentText} --usage mac --algorithm tdes --json`, input)
    const kcv = computeKcv(macKey)
    const component = keys['shop-pin'].hex
    const components = `\ufeff${component.toLowerCase().match(/.{4}/g).join(' ')}\r\n\r\n${xorHex(macKey, component)}\r\n`
    t.match((await importKey('bank-mac', components)).stderr, /exists, .* add --replace/)
    t.strictSame(JSON.parse((await importKey('bank-mac --replace', components)).stdout), {
      name: 'bank-mac',
      kcv,
    })
    await waitUntil(
      'the daemon has the key',
      async () => (await scenario.shop.pay()).body.resultado === 'APROBADA',
    )

    const encryptedKey = encryptTdes(keys['bank-zmk'].hex, macKey)
    t.match((await importKey('spare --kek bank-zmk --kcv 000000', encryptedKey)).stderr, /KCV/)
    t.match(
      (await importKey(`spare --kek bank-pin --kcv ${kcv}`, encryptedKey)).stderr,
      /has usage pin; expected kek/,
    )
    t.match((await importKey(macKey, '')).stderr, /key name/)
    t.equal(JSON.parse((await importKey(`spare --kek bank-zmk --kcv ${kcv}`, encryptedKey)).stdout).kcv, kcv)
    t.match((await runCommand('key delete bank-mac')).stderr, /issuers\[0\] uses key "bank-mac"/)
    t.equal((await runCommand('key delete spare')).code, 0)
    t.match(JSON.parse((await runCommand('key list --json')).stdout), {
      length: Object.keys(keys).length,
      0: { name: 'bank-mac', usage: 'mac', kcv },
    })
    t.match((await runCommand('audit')).stdout, /key delete +spare[\s\S]*key import +spare/)

    t.equal((await runCommand('key rotate')).code, 0)
    await waitUntil('the keys are re-encrypted', async () =>
      (await listKeys(scenario.gateway.store)).every(({ current }) => current.token.startsWith('1.')),
    )
    const directory = dirname(scenario.configPath)
    const backupPath = join(directory, 'backup.db')
    t.equal((await runCommand(`backup ${backupPath}`)).code, 0)
    await scenario.daemon.stop()
    await scenario.closeAdminStore()
    t.equal((await runCommand(`restore ${backupPath}`)).code, 0)
    await scenario.start()
    t.equal((await scenario.shop.pay()).body.resultado, 'APROBADA')

    const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    )
    const texts = [
      ...outputs,
      JSON.stringify(scenario.logs),
      ...files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')),
    ]
    const encodings = [macKey, macKey.toLowerCase(), Buffer.from(macKey, 'hex').toString('latin1')]
    t.notOk(texts.some((text) => encodings.some((encoding) => text.includes(encoding))))
  },
)

t.test('the first import creates the store', async (t) => {
  const config = await writeConfig(t, {
    issuers: [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }],
  })
  const args = ['key', 'import', 'first', '--usage', 'mac', '--algorithm', 'tdes', '--config', config]
  t.match(await runCli(args, { input: macKey }), { code: 0, stdout: computeKcv(macKey) })
})
