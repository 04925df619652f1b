import type { Clock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'
import type { SecurityModule } from '../security-module/security-module.ts'
import type { Store } from '../store/store.ts'
import { KeyDirectory } from './key-directory.ts'
import { PinTranslator } from './pin-translator.ts'

/** What the issuers and listeners of one node share. */
export interface SecurityServices {
  readonly module: SecurityModule
  readonly keys: KeyDirectory
  readonly pinTranslator: PinTranslator
  readonly store: Store
  readonly clock: Clock
  readonly log: Logger
}

export async function createSecurityServices(
  dependencies: Omit<SecurityServices, 'keys' | 'pinTranslator'>,
): Promise<SecurityServices> {
  const { store, module, clock } = dependencies
  const keys = new KeyDirectory(store, module)
  await keys.refresh()
  return { ...dependencies, keys, pinTranslator: new PinTranslator(module, keys, clock) }
}
