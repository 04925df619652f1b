import { rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { readStatus } from '../../src/admin/status.ts'
import { prepareStatementWatchers } from '../../src/app/statements/watch-directories.ts'
import { createIndeterminatePayment } from '../reconciliation/support.ts'
import { runCli } from '../support/cli.ts'
import { startScenario } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

t.setTimeout(90_000)

t.test('two watchers apply a file once, and status shows a late or rejected file', async (t) => {
  const statement = { directory: 'incoming', lateAfterMs: 1 }
  const scenario = await startScenario(t, { issuer: { confirm: 'statement', statement } })
  const { config, configPath, gateway, logs } = scenario
  const log = { info: (_fields, msg) => logs.push({ msg }), warn() {}, error() {} }
  await using _secondWatcher = prepareStatementWatchers(config, gateway, log)()
  const waitForWarning = (pattern, isExpected = true) =>
    waitUntil(
      `status ${isExpected ? 'has' : 'lacks'} ${pattern}`,
      async () =>
        pattern.test((await readStatus(gateway.store, ['main'])).needsAttention.join()) === isExpected,
      { timeoutMs: 60_000, intervalMs: 100 },
    )
  const runJson = async (...args) => JSON.parse((await runCli([...args, '--json', '-c', configPath])).stdout)
  await waitForWarning(/statement of main is late/)

  const { id } = await createIndeterminatePayment(scenario)
  const directory = join(dirname(configPath), 'incoming')
  const journal = scenario.simulator.statement({ journal: true })
  const [yesterday, tomorrow] = [-1, 1].map((days) => Temporal.Now.plainDateISO('UTC').add({ days }))
  const name = `bank_${yesterday}_${tomorrow}.csv`
  writeFileSync(join(directory, name), journal.replace(/Records.*\n/, '100199999991,5.00,,928,purchase,\n'))
  writeFileSync(join(directory, `${name}.part`), 'rrn')
  writeFileSync(join(directory, 'undated.csv'), journal)
  await waitForWarning(/undated.csv of main was rejected: .*statement.datePattern/)
  t.equal((await scenario.waitForState(id, 'REVERSADA')).state, 'REVERSADA')
  t.match(await runJson('statement', 'list'), { statements: [{ file: name, rows: 2, differenceCount: 1 }] })
  t.equal(logs.filter(({ msg }) => msg === 'statement applied').length, 1)

  const [opened] = await runJson('case', 'list')
  t.has(await readStatus(gateway.store, ['main']), {
    problemCounts: { statement_rejected: 1, cases_open: 1, statement_gap: 0 },
  })
  t.match(opened, { kind: 'unknown', rrn: '100199999991', file: name })
  t.match((await runJson('case', 'note', opened.id, 'ticket 4471')).notes, [{ text: 'ticket 4471' }])
  await runJson('case', 'close', opened.id, '--note', 'cancelled by the issuer')
  rmSync(join(directory, 'undated.csv'))
  await waitForWarning(/rejected|cases/, false)
})
