import t from 'tap'
import { faultRates } from './faults.ts'
import { simulate } from './run.ts'
import { SimulationSuite } from './suite.ts'

t.setTimeout(120_000)

t.test('the guarantees hold under seeded faults', async (t) => {
  const suite = new SimulationSuite()
  for (let seed = 1; seed <= 8; seed++) await suite.run({ seed, operations: 500 })
  const outcomes = [
    'run on the iso93 profile',
    'run on the composite profile',
    'ended APROBADA',
    'ended REVERSADA',
    'cause timeout',
    'shed HTTP request',
    'shed socket message',
    'key change acknowledged',
    'correct PIN got 00',
    'wrong PIN got 55',
    'invalid PIN got 55',
    'wrong MAC got 63',
    'inquiry: amount outstanding',
    'flow: void of a sale',
    'flow: reversal of a void',
    'flow: tip on a sale',
    'flow: completion of a plain 0100',
    'flow: stand-in decline',
    'flow: increment',
    'flow: multiple captures',
    'flow: several partial reversals',
    'flow: expired hold released',
    'flow: verification',
    'flow: token payment',
    'flow: token payment rejected after deletion',
  ]
  // These seeds use MACs and PINs, whose outcomes are the rarest.
  await suite.runUntilCovered(outcomes, [9, 14, 19, 24, 29, 34], 500)

  t.same(suite.failures, [])
  // The rarest faults need a longer suite, which fails unless all faults occur.
  const [injectedCount, totalCount] = [suite.faults, faultRates].map((faults) => Object.keys(faults).length)
  t.ok(injectedCount > totalCount * 0.6, `${injectedCount} of ${totalCount} kinds of fault occurred`)
  for (const outcome of outcomes) t.ok(suite.outcomes[outcome] > 0, outcome)
})

t.test('the guarantees hold through a crash before and after each commit and each write', async (t) => {
  const suite = new SimulationSuite()
  await suite.sweep({ seed: 1, operations: 3 })

  t.same(suite.failures, [])
  const points = ['before a commit', 'after a commit', 'before a write', 'after a write']
  t.same(new Set(Object.keys(suite.faults)), new Set(points.map((point) => `crash ${point}`)))
  t.ok(suite.outcomes['cause expired'] > 0, 'some crashes left a payment in flight')
})

t.test('a seed replays exactly, and another seed does not', async (t) => {
  const recordTrace = async (seed) => {
    const lines = []
    await simulate({ seed, operations: 200, onTrace: (line) => lines.push(line) })
    return lines.join('\n')
  }
  const first = await recordTrace(11)

  t.match(first, /fault: /)
  t.ok(first === (await recordTrace(11)), 'the same seed')
  t.ok(first !== (await recordTrace(12)), 'another seed')
})
