import { once } from 'node:events'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { resolveProfile } from '../../src/config/resolve-profile.ts'
import { replyTo } from '../../src/iso/message.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { runCli, spawnCli } from '../support/cli.ts'
import { pan, writeConfig } from '../support/scenario.ts'

const directory = t.testdir({
  'no-stan.yaml': 'messages: { purchase: { fields: { 11: null } } }',
  'bank.yaml': `
dialect: iso87-bcd
framing: { length: ascii4 }
cvvField: 61
messages:
  purchase: { fields: { 19: "484", 25: null, 62: "REF{reference}", 63: "X{card.expiry}" } }
`,
})
const bankProfile = join(directory, 'bank.yaml')

async function startHost(t, issuer = {}, behaviour = {}) {
  const simulator = await startSimulator({ ...resolveProfile(issuer.profile, '.').wire, ...behaviour })
  t.teardown(() => simulator.stop())
  const entry = { name: 'bank', host: '127.0.0.1', port: simulator.port, confirm: 'inquiry', quietMs: 0 }
  const config = await writeConfig(t, { postgres: undefined, issuers: [{ ...entry, ...issuer }] })
  const args = ['profile', 'check', '--issuer', 'bank', '--config', config]
  async function runCheck(...flags) {
    const { code, stdout } = await runCli([...args, '--json', ...flags])
    const steps = Object.fromEntries(JSON.parse(stdout).steps.map((step) => [step.name, step]))
    return { code, steps, failedNames: Object.keys(steps).filter((name) => steps[name].status === 'failed') }
  }
  const listOutstanding = () => simulator.operations().filter(({ standingMinor }) => standingMinor !== 0)
  return { simulator, config, args, runCheck, listOutstanding }
}

t.test('show prints the messages of a profile, with card data masked wherever it is sent', async (t) => {
  const messages = JSON.parse((await runCli(['profile', 'show', bankProfile, '--json'])).stdout)
  t.has(messages.purchase.fields, { 2: '411111******1111', 19: '484', 61: '****', 62: 'REF1', 63: '****' })
  t.equal(messages.purchase.fields[25], undefined)
  t.equal(messages.reversal.mti, '0400')
})

t.test('show rejects a profile that the start would reject', async (t) => {
  const result = await runCli(['profile', 'show', join(directory, 'no-stan.yaml')])
  t.match(result, { code: 1, stderr: /no-stan\.yaml: messages\.purchase\.fields\.11 has no value/ })
})

t.test("show --issuer applies the keys of the issuer's entry", async (t) => {
  const { config } = await startHost(t, { profile: 'iso93', acquirerId: '4242' })
  const { stdout } = await runCli(['profile', 'show', '--issuer', 'bank', '--config', config])
  t.match(stdout, /^purchase\n {2}MTI +Financial request +1200\n/)
  t.match(stdout, /^ {2}32 .* 4242$/m)
  const unknown = await runCli(['profile', 'show', '--issuer', 'other', '--config', config])
  t.match(unknown, { code: 1, stderr: 'has no issuer "other"; give one of: bank' })
})

t.test("the iso commands take a profile's dialect, and its framing with --frame", async (t) => {
  const message = JSON.stringify({ mti: '0800', fields: { 11: '000001', 61: '987' } })
  const runIso = async (...args) => (await runCli(['iso', ...args, '--profile', bankProfile])).stdout.trim()
  const body = '080000200000000000080000010003393837'
  t.equal(await runIso('encode', message), body)
  t.equal(await runIso('encode', message, '--frame'), `30303138${body}`)
  const decoded = JSON.parse(await runIso('decode', `30303138${body}`, '--frame', '--json'))
  t.strictSame(decoded.fields, { 11: '000001', 61: '****' })
  const { simulator } = await startHost(t, { profile: bankProfile })
  const echo = JSON.stringify({ mti: '0800', fields: { 7: '1020180735', 11: '000001', 70: '301' } })
  t.equal(JSON.parse(await runIso('send', echo, '--port', String(simulator.port), '--json')).fields[39], '00')
})

for (const profile of ['iso87', 'iso93', 'postilion', 'base24', 'tpdu']) {
  t.test(`check passes with ${profile}, and leaves nothing outstanding`, async (t) => {
    const { simulator, runCheck, listOutstanding } = await startHost(t, { profile })
    const { code, steps, failedNames } = await runCheck()
    t.strictSame(failedNames, [], JSON.stringify(failedNames.map((name) => steps[name])))
    t.equal(code, 0)
    t.equal(simulator.operations().length, 6)
    t.strictSame(listOutstanding(), [])
  })
}

t.test('check suggests the setting for an unmatched reversal, and still reverses its charges', async (t) => {
  const { runCheck, listOutstanding } = await startHost(t, {}, { reverseByStan: true })
  const { code, steps } = await runCheck()
  t.equal(code, 1)
  t.match(steps.reversal, { status: 'failed', fix: '11: "{original.request.11}"' })
  t.equal(steps.cleanup.status, 'passed')
  t.strictSame(listOutstanding(), [])
})

t.test('check lists the charges that the host acknowledges but does not reverse', async (t) => {
  const { simulator, runCheck, listOutstanding } = await startHost(t)
  simulator.script((request) => (request.mti.startsWith('04') ? replyTo(request, { 39: '00' }) : undefined))
  const { steps } = await runCheck()
  t.match(steps.inquiry, { status: 'failed', detail: '100 minor units are outstanding' })
  t.equal(steps.cleanup.status, 'failed')
  t.not(listOutstanding().length, 0)
  for (const { rrn } of listOutstanding()) t.match(steps.cleanup.detail, rrn)
})

t.test('check sends no inquiry to a host that confirms by totals', async (t) => {
  const { simulator, runCheck, listOutstanding } = await startHost(t, { confirm: 'totals' })
  const { code } = await runCheck()
  t.strictSame([code, simulator.messages({ mti: '0600' }), listOutstanding()], [0, [], []])
})

t.test('check reverses a charge whose response was lost, and skips the steps that need it', async (t) => {
  const { simulator, runCheck, listOutstanding } = await startHost(t)
  simulator.script((request, answer) => {
    if (simulator.messages({ mti: '0100' }).length !== 1 || request.mti !== '0100') return undefined
    answer()
    return 'drop'
  })
  const { code, steps, failedNames } = await runCheck()
  t.strictSame([code, failedNames, steps.refund.status], [1, ['approval'], 'skipped'])
  t.strictSame(listOutstanding(), [])
})

t.test('check reverses an approval of the declined card, and one with an unlisted code', async (t) => {
  const { simulator, runCheck, listOutstanding } = await startHost(t)
  simulator.script((request, answer) => {
    if (request.mti !== '0100' || request.fields[2] !== pan) return undefined
    answer()
    return replyTo(request, { 39: 'A1' })
  })
  const { steps } = await runCheck('--declined-pan', '5555555555554444')
  t.match(steps.approval.fix, 'if A1 approves, responseCodes.approved')
  t.match(steps.decline, { status: 'failed', fix: '--declined-pan' })
  t.equal(simulator.operations().length, 3)
  t.strictSame(listOutstanding(), [])
})

t.test('check sends no payment if the sign-on fails', async (t) => {
  const { simulator, runCheck } = await startHost(t, {}, { networkByDe3: true })
  const { code, steps } = await runCheck('--timeout-ms', '300')
  t.strictSame([code, Object.keys(steps), simulator.operations()], [1, ['sign-on'], []])
  t.match(steps['sign-on'].fix, 'messages.signOn')
})

t.test('an interrupted check reverses its charges', async (t) => {
  const { simulator, args, listOutstanding } = await startHost(t)
  const child = spawnCli(args)
  simulator.script(async ({ mti }) => {
    if (mti !== '0100') return
    child.kill('SIGINT')
    await once(child.stderr, 'data')
  })
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, 'close')])
  t.match(stdout, /^skipped +decline +interrupted$/m)
  t.strictSame([code, simulator.operations().length, listOutstanding()], [1, 1, []])
})

t.test('check does not print an invalid card number', async (t) => {
  const { code, stderr } = await runCli(['profile', 'check', '--issuer', 'bank', '--pan', `${pan}x`])
  t.strictSame([code, stderr], [1, 'error: --pan must be 12 to 19 digits\n'])
})
