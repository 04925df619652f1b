import t from 'tap'
import { SimulationSuite } from './suite.ts'

t.setTimeout(120_000)

t.test('statements confirm every reversal, and none with an outstanding amount', async (t) => {
  const suite = new SimulationSuite()
  for (const seed of [13, 14, 29, 30]) await suite.run({ seed, operations: 400 })
  const faults = [
    'forgotten approval',
    'lying reversal',
    'truncated journal',
    'late journal',
    'repeated journal',
  ]
  const actions = ['confirm by journal', 'reopen by journal', 'confirm by balances', 'reopen by balances']
  const outcomes = [...faults, ...actions].map((outcome) => `statement: ${outcome}`)
  await suite.runUntilCovered(outcomes, [45, 46, 61, 62, 77, 78], 400)

  t.same(suite.failures, [])
  for (const outcome of outcomes) t.ok(suite.outcomes[outcome] > 0, outcome)
})
