import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { parse } from 'csv-parse/sync'
import t from 'tap'
import { buildCsv, createIndeterminatePayment, isAwaitingStatement } from '../reconciliation/support.ts'
import { runCli } from '../support/cli.ts'
import { getOperationId, pan, startScenario } from '../support/scenario.ts'

async function startWithCli(t) {
  const scenario = await startScenario(t, { issuer: { confirm: 'statement', quietMs: 600_000 } })
  const runCommand = (...args) => runCli([...args, '--config', scenario.configPath])
  const runJsonCommand = async (...args) => JSON.parse((await runCommand(...args, '--json')).stdout)
  return { scenario, runCommand, runJsonCommand }
}

t.test('reconcile flags a discrepancy, and an operator resolves it', async (t) => {
  const { scenario, runCommand, runJsonCommand } = await startWithCli(t)
  const payment = await scenario.shop.pay()
  const reversal = await scenario.shop.reverse(payment)
  const { id, rrn } = await scenario.waitForState(payment, isAwaitingStatement)
  const indeterminate = await createIndeterminatePayment(scenario)
  const file = join(dirname(scenario.configPath), 'statement.csv')
  const reconcile = (...more) =>
    runCommand('reconcile', file, '--from', '2020-01-01', '--to', '2999-01-01', ...more)
  t.match(await runCommand('status'), { code: 0, stdout: /Pending reversals +2 .*Nothing needs attention/s })

  writeFileSync(file, buildCsv(`${indeterminate.rrn},0,928`, `${rrn},1.250,928`))
  t.match(await reconcile('--apply'), { code: 2, stderr: /nothing was applied:\n +line 3: .*ambiguous/ })
  writeFileSync(file, buildCsv())
  t.match(await reconcile('--from', '2998-01-01'), {
    code: 1,
    stderr: /written before the start of the given period/,
  })
  const applied = await reconcile('--apply', '--json', '--skew-seconds', '0')
  t.equal(applied.code, 1)
  t.hasStrict(JSON.parse(applied.stdout), {
    differences: [{ kind: 'missing', rrn }],
    reversals: { confirm: 0, reopen: 0, flag: 1 },
    waiting: [{ reason: 'quiet', rrns: [indeterminate.rrn] }],
  })
  t.match(await runCommand('status'), { code: 1, stdout: /1 in DISCREPANCIA with main/ })
  t.match(await runJsonCommand('reversal', 'list'), [{ id, waitsFor: 'person' }, { waitsFor: 'statement' }])

  await runCommand('reversal', 'resolve', getOperationId(reversal), '--evidence', `card ${pan} is clear`)
  t.equal((await scenario.shop.get(reversal)).estado, 'REVERSADA')
  t.match(await runCommand('reversal', 'retry', rrn), {
    code: 1,
    stderr: /REVERSADA and has no pending reversal/,
  })
  t.match(await runJsonCommand('audit', '--limit', '2'), [
    { action: 'reversal resolve', subject: id, details: { evidence: 'card **** is clear' } },
    { action: 'reconcile', subject: id },
  ])
  const { stdout } = await runCommand('op', 'show', rrn)
  t.match(stdout, /sent 0100.*received 0110.*sent 0400.*received 0410.*no row.*resolved by/s)
  t.notMatch(stdout, pan)
})

t.test('export keeps formulas as text, and its period is half-open', async (t) => {
  const { scenario, runCommand } = await startWithCli(t)
  const references = ['=1+1', ' @SUM(A1)', 'a;=1+1', 'PED-1, "x"']
  const payments = []
  for (const referenciaCliente of references)
    payments.push((await scenario.shop.pay({ referenciaCliente })).body)
  const other = await scenario.addMerchant('other')
  const last = (await other.pay()).body
  const exportRows = async (...args) => parse((await runCommand('export', ...args)).stdout, { columns: true })

  const rows = await exportRows('--from', payments[0].creadoEn, '--to', last.creadoEn)
  t.same(
    rows.map(({ reference }) => reference),
    ["'=1+1", "' @SUM(A1)", "a;'=1+1", 'PED-1, "x"'],
  )
  t.hasStrict(rows[0], {
    rrn: payments[0].rrn,
    stan: payments[0].stan,
    approved: '1250.00',
    acquirer_rrn: '',
    issuer_rrn: '',
    sales_channel: '',
    installments: '',
    descriptor: '',
    eci: '',
    token_id: '',
    initiator: '',
    recurring: '',
    avs_result: '',
    cvv_result: '',
    network_reference: '',
    decline_reason: '',
    metadata: '',
  })
  const clientRows = await exportRows('--from', '2020-01-01', '--to', '2999-01-01', '--client', 'other')
  t.same(
    clientRows.map(({ id }) => id),
    [last.idAutorizacion],
  )
  t.match(await runCommand('export', '--from', '2020-01-01T00:00', '--to', '2999-01-01'), {
    code: 1,
    stderr: /offset/,
  })
})

t.test('export --json returns the same rows, without formula escaping', async (t) => {
  const { scenario, runJsonCommand } = await startWithCli(t)
  const exportRows = () => runJsonCommand('export', '--from', '2020-01-01', '--to', '2999-01-01')
  t.same(await exportRows(), [])
  const { rrn } = (await scenario.shop.pay({ referenciaCliente: '=1+1' })).body
  await scenario.shop.pay()
  const rows = await exportRows()
  t.equal(rows.length, 2)
  t.hasStrict(rows[0], { rrn, reference: '=1+1', approved: '1250.00', acquirer_rrn: null })
})
