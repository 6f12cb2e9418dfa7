import { build } from './steps.js';

build({ types: true });
