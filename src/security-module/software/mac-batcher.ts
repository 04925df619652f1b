import type { MacParameters } from '../security-module.ts'

interface Batch {
  readonly parameters: MacParameters
  readonly inputs: Buffer[]
  readonly macs: Promise<Buffer[]>
}

/** Messages of a batch are processed to the length of the longest, so a long one is not batched. */
const maxBatchedLength = 512

/** Combines consecutive requests for MACs under one static key, until the microtasks before them have run. */
export class MacBatcher {
  readonly #computeMacs: (parameters: MacParameters, inputs: Buffer[]) => Buffer[]
  #openBatch: Batch | undefined

  constructor(computeMacs: (parameters: MacParameters, inputs: Buffer[]) => Buffer[]) {
    this.#computeMacs = computeMacs
  }

  async computeMac(parameters: MacParameters, data: Buffer): Promise<Buffer> {
    const { key, settings } = parameters
    if (key.usage === 'bdk' || data.length > maxBatchedLength)
      return this.#computeMacs(parameters, [data])[0] as Buffer
    const open = this.#openBatch
    const isSameKey = open?.parameters.key === key && open.parameters.settings === settings
    const { inputs, macs } = isSameKey ? open : this.#startBatch(parameters)
    const index = inputs.push(data) - 1
    return (await macs)[index] as Buffer
  }

  #startBatch(parameters: MacParameters): Batch {
    const inputs: Buffer[] = []
    const macs = Promise.resolve().then(() => {
      if (this.#openBatch?.inputs === inputs) this.#openBatch = undefined
      return this.#computeMacs(parameters, inputs)
    })
    this.#openBatch = { parameters, inputs, macs }
    return this.#openBatch
  }
}
