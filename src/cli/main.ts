#!/usr/bin/env node
import { enableCompileCache } from 'node:module'

const { directory } = enableCompileCache()
// Worker threads use the cache only if this is set. Without it, each loads its own TypeScript parser.
if (directory !== undefined) process.env.NODE_COMPILE_CACHE ??= directory
const { runCli } = await import('./program.ts')
await runCli(process.argv)
