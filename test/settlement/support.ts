import { isBatchSettled, listBatches, requestSettlement } from '../../src/admin/batches.ts'
import { runCli } from '../support/cli.ts'
import { startScenario } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'

/** Adds `runCommand`, which runs the CLI with `--json`, and `settle`. */
export function addCommands(scenario) {
  async function runCommand(...args) {
    const { code, stdout, stderr } = await runCli([...args, '--json', '--config', scenario.configPath])
    return { code, stderr, ...(stdout && JSON.parse(stdout)) }
  }
  /** Resolves to the result of the batch's first currency. It spares the start of a process. */
  async function settleInProcess() {
    const { store } = scenario.gateway
    const number = await requestSettlement(
      { store, actor: 'test' },
      'main',
      new Date().toISOString().slice(0, 10),
    )
    await waitUntil(`batch ${number} is settled`, () => isBatchSettled(store, 'main', number))
    return (await listBatches(store, 'main', 1))[0].currencies[0]
  }
  return Object.assign(scenario, {
    runCommand,
    settleInProcess,
    settle: () => runCommand('settle', '--issuer', 'main'),
  })
}

/** A scenario whose purchases are financial messages. */
export const startSettlementScenario = async (t, { issuer, ...options } = {}) =>
  addCommands(await startScenario(t, { ...options, issuer: { purchaseMti: '0200', ...issuer } }))

export const formatTotalsFields = ({
  credit = [0, 0],
  debitReversal = [0, 0],
  debit = [0, 0],
  creditReversal = [0, 0],
}) =>
  Object.fromEntries(
    [credit, debitReversal, debit, creditReversal].flatMap(([count, amountMinor], index) => [
      [74 + index, String(count).padStart(10, '0')],
      [86 + index, String(amountMinor).padStart(16, '0')],
    ]),
  )
