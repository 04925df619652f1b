import { isDeepStrictEqual } from 'node:util'
import { type ClockStep, mergeClockSteps } from '../domain/clock-steps.ts'
import { recordTypes } from './record-types.ts'
import type { Store } from './store.ts'

// A statement or a batch is judged hours after the `quietMs` that it covers, and often by another process.

const { name } = recordTypes.clockSteps
const maxStepCount = 200

function addDetectedSteps(store: Store, stored: readonly ClockStep[]): ClockStep[] {
  return mergeClockSteps([...stored, ...store.stepDetector.listSteps()], store.nowMs()).slice(-maxStepCount)
}

const readStoredSteps = async ({ queries }: Store): Promise<readonly ClockStep[]> =>
  (await queries.findRecord(name))?.value ?? []

/** The forward steps that any node has stored, and those that this process has detected. */
export const readClockSteps = async (store: Store): Promise<ClockStep[]> =>
  addDetectedSteps(store, await readStoredSteps(store))

/** Stores the steps that this process has detected. */
export async function saveClockSteps(store: Store): Promise<void> {
  const stored = await readStoredSteps(store)
  if (isDeepStrictEqual(addDetectedSteps(store, stored), stored)) return
  await store.transact({ records: [name] }, (rows) => ({
    result: undefined,
    records: [{ name, value: addDetectedSteps(store, rows.record(name)?.value ?? []) }],
  }))
}
