import { utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { buildCsv, createIndeterminatePayment } from '../reconciliation/support.ts'
import { runCli } from '../support/cli.ts'
import { startScenario } from '../support/scenario.ts'

/** Creates a reversal that awaits a statement. `getOutcome` reconciles a statement whose mtime is `writtenAtMs`. */
async function startWithPendingReversal(t, quietMs) {
  const scenario = await startScenario(t, { issuer: { confirm: 'statement', quietMs } })
  const operation = await createIndeterminatePayment(scenario)
  const file = join(dirname(scenario.configPath), 'statement.csv')
  async function getOutcome({ rows = [], writtenAtMs = Date.now(), aheadMs, flags = [] }) {
    writeFileSync(file, buildCsv(...rows))
    utimesSync(file, new Date(writtenAtMs), new Date(writtenAtMs))
    const period = ['--from', '2020-01-01', '--to', new Date(Date.now() + aheadMs).toISOString()]
    const { stdout } = await runCli([
      'reconcile',
      file,
      ...period,
      ...flags,
      '--json',
      '-c',
      scenario.configPath,
    ])
    const { reversals, waiting } = JSON.parse(stdout)
    return reversals.confirm === 1 ? 'confirm' : waiting[0].reason
  }
  return { operation, getOutcome }
}

t.test('a --to just ahead means now, and one far ahead means when the file was written', async (t) => {
  const { operation, getOutcome } = await startWithPendingReversal(t, 600_000)
  const rows = [`${operation.rrn},0.00,928`]
  const respondedAtMs = operation.reversal.response.atMs
  t.equal(await getOutcome({ rows, writtenAtMs: respondedAtMs - 1000, aheadMs: 60_000 }), 'confirm')
  t.equal(await getOutcome({ rows, writtenAtMs: respondedAtMs - 1000, aheadMs: 86_400_000 }), 'unanswered')
  t.equal(
    await getOutcome({ rows, writtenAtMs: respondedAtMs - 4, aheadMs: 86_400_000 }),
    'confirm',
    "a file's mtime lags the clock",
  )
})

t.test('a --to in the future does not shorten quietMs', async (t) => {
  const { getOutcome } = await startWithPendingReversal(t, 200_000)
  for (const aheadMs of [250_000, 86_400_000]) t.equal(await getOutcome({ aheadMs }), 'quiet')
})

t.test('a file older than an operation does not prove it absent', async (t) => {
  const { operation, getOutcome } = await startWithPendingReversal(t, 0)
  const current = { rows: ['Rows: 0'], aheadMs: 0, flags: ['--skew-seconds', '0'] }
  const old = { ...current, writtenAtMs: operation.attemptedAtMs - 1000 }
  t.equal(await getOutcome(old), 'stale')
  t.equal(await getOutcome({ ...old, flags: [...old.flags, '--trust-absence'] }), 'confirm')
  t.equal(await getOutcome(current), 'confirm')
})

/** A reversal that the issuer accepted and did not apply, followed by an approval. */
async function startWithOutstandingReversal(t) {
  const scenario = await startScenario(t, { issuer: { confirm: 'statement', quietMs: 0 } })
  scenario.simulator.emit('lying-reversal')
  const operation = await createIndeterminatePayment(scenario)
  const approvalRow = `${(await scenario.shop.pay()).body.rrn},1250.00,928`
  const directory = dirname(scenario.configPath)
  const runReconcile = (path, ...flags) =>
    runCli([
      'reconcile',
      path,
      '--from',
      '2020-01-01',
      '--to',
      new Date().toISOString(),
      '-c',
      scenario.configPath,
      ...flags,
    ])
  function reconcileContent(content, ...flags) {
    writeFileSync(join(directory, 'statement.csv'), content)
    return runReconcile(join(directory, 'statement.csv'), ...flags)
  }
  return { scenario, operation, approvalRow, directory, runReconcile, reconcileContent }
}

t.test('a defective file confirms nothing, and an unparsable file exits 2', async (t) => {
  const { scenario, operation, approvalRow, directory, runReconcile, reconcileContent } =
    await startWithOutstandingReversal(t)
  const flags = ['--apply', '--skew-seconds', '0']
  t.match(await reconcileContent(buildCsv(approvalRow, 'TOTAL,2500.00,'), ...flags), {
    code: 1,
    stdout: /Defect in the file, line 3: the total differs.*Still waiting, 1/s,
  })
  const truncated = await reconcileContent(`rrn,currency,amount\n${operation.rrn},928,0`, ...flags, '--json')
  t.match(JSON.parse(truncated.stdout), {
    defects: [/line 2: .*truncated/],
    waiting: [{ reason: 'truncated' }],
  })
  t.match(await reconcileContent(buildCsv(`${operation.rrn},1.250,928`)), {
    code: 2,
    stderr: /is ambiguous: set statement.decimal.*--decimal point/s,
  })
  t.match(await reconcileContent('', ...flags), { code: 2, stderr: /no header/ })
  t.match(await runReconcile(join(directory, 'absent.csv')), { code: 2, stderr: /ENOENT/ })
  t.match(await runReconcile(directory), { code: 2, stderr: /is a directory/ })
  t.equal((await scenario.shop.get(operation.id)).estado, 'INDETERMINADA')
})

t.test('the default skew of 300 s applies to missing rows only', async (t) => {
  const { operation, approvalRow, reconcileContent } = await startWithOutstandingReversal(t)
  const getSummary = async (rows, ...flags) =>
    JSON.parse((await reconcileContent(buildCsv(...rows, approvalRow), '--json', ...flags)).stdout)
  const formatStart = (seconds) => new Date(operation.attemptedAtMs - seconds * 1000).toISOString()
  t.match(await getSummary([], '--from', formatStart(299)), { waiting: [{ reason: 'uncovered' }] })
  t.match(await getSummary([], '--from', formatStart(301)), { waiting: [{ reason: 'boundary' }] })
  t.match(await getSummary([], '--skew-seconds', '0'), { reversals: { confirm: 1 } })
  t.match(await reconcileContent(buildCsv(), '--skew-seconds', '0'), {
    stdout: /also lacks approvals\. If the file is complete, use --trust-absence\./,
  })
  t.match(await getSummary([`${operation.rrn},0.00,928`]), { reversals: { confirm: 1 } })
  const outstandingRow = `${operation.rrn},1250.00,928`
  t.match(await getSummary([outstandingRow]), { reversals: { reopen: 1 } })
  t.match(await getSummary([outstandingRow], '--skew-seconds', '300'), { differenceCount: 0 })
})
